// Generic over numbers: the greatest or the least value.
#include "reduce/order.glsl" T
#include "reduce/shuffle.glsl"

#define State value_t

State identity() { return loser(); }
State map(T value, T first, number_t number) { return value; }
State combine(State a, State b) { return beats(b, a) ? b : a; }
T finish(State winner) { return winner; }
