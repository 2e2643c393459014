// Generic over float and double.

T op_channel_scale(T variance, T weight, T eps) {
#if BITS == 32
    return weight * inversesqrt(variance + eps);
#else
    return weight / sqrt(variance + eps);
#endif
}

// The mean is not folded into the bias: x * scale would then cancel against it.
T op_normalize(T x, T mean, T scale, T bias) { return (x - mean) * scale + bias; }
