// Generic over integers and floats. NaN fails the comparison, and so is kept.

T op_relu(T x) { return x < T(0) ? T(0) : x; }
