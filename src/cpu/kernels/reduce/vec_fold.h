/* The graft_reduce_kernels of one type. It is included once for each, with these defined:
 *   T, Wrapping       the type, and one for arithmetic that is defined on overflow
 *   LOWEST, HIGHEST   its bounds
 *   NAME(f)           f with the type's suffix */
#define VECTOR (sizeof(vf32) / sizeof(T))

VEC_INLINE bool NAME(is_nan)(T x) { return isnan((double)x); }

VEC_INLINE T NAME(step)(graft_fold_kind kind, T acc, T x) {
    Wrapping a = (Wrapping)acc, b = (Wrapping)x;
    switch (kind) {
    case GRAFT_FOLD_SQUARES: return (T)(a + b * b);
    case GRAFT_FOLD_MAGNITUDES: return (T)(a + (x > 0 || !LOWEST ? b : (Wrapping)-b));
    case GRAFT_FOLD_MAX: return (x > acc) | NAME(is_nan)(x) ? x : acc;
    case GRAFT_FOLD_MIN: return (x < acc) | NAME(is_nan)(x) ? x : acc;
    case GRAFT_FOLD_PRODUCT: return (T)(a * b);
    default: return (T)(a + b);
    }
}

VEC_INLINE void NAME(fold_kind)(graft_fold_kind kind, T *acc, const T *x, size_t stride,
                                size_t rows, size_t columns) {
    for (; rows; rows--, x += stride)
        EACH_BATCHED(columns, VECTOR, i, acc[i] = NAME(step)(kind, acc[i], x[i]));
}

static void NAME(fold)(graft_fold_kind kind, T *acc, const T *x, size_t stride, size_t rows,
                       size_t columns) {
    switch (kind) {
#define KIND(kind) \
    case kind: NAME(fold_kind)(kind, acc, x, stride, rows, columns); break
        KIND(GRAFT_FOLD_SUM);
        KIND(GRAFT_FOLD_SQUARES);
        KIND(GRAFT_FOLD_MAGNITUDES);
        KIND(GRAFT_FOLD_MAX);
        KIND(GRAFT_FOLD_MIN);
        KIND(GRAFT_FOLD_PRODUCT);
#undef KIND
    }
}

static void NAME(columns)(graft_fold_kind kind, void *y, const void *x, size_t stride, size_t rows,
                          size_t columns) {
    T start = kind == GRAFT_FOLD_MAX ? LOWEST : kind == GRAFT_FOLD_MIN ? HIGHEST : 0, *acc = y;
    if (kind == GRAFT_FOLD_PRODUCT) start = 1;
    EACH_BATCHED(columns, VECTOR, i, acc[i] = start);
    NAME(fold)(kind, acc, x, stride, rows, columns);
}

/* A row is folded as a matrix a few vectors wide, and then half onto half. */
static void NAME(rows)(graft_fold_kind kind, void *y, const void *data, size_t rows,
                       size_t length) {
    _Alignas(vf32) T acc[8 * VECTOR];
    size_t width = GRAFT_LEN(acc);
    while (width > 1 && 2 * width > length) width /= 2;
    size_t height = length / width, rest = length % width;
    graft_fold_kind join = kind < GRAFT_FOLD_MAX ? GRAFT_FOLD_SUM : kind;
    for (size_t r = 0; r < rows; r++) {
        const T *x = (const T *)data + r * length;
        NAME(columns)(kind, acc, x, width, height, width);
        if (rest) NAME(fold)(kind, acc, x + length - rest, 0, 1, rest);
        for (size_t half = width / 2; half; half /= 2)
            NAME(fold)(join, acc, acc + half, 0, 1, half);
        ((T *)y)[r] = acc[0];
    }
}

VEC_INLINE bool NAME(matches)(T x, T extreme) { return (x == extreme) | NAME(is_nan)(x); }

/* These two find the extreme, and then look for it. */
static int64_t NAME(arg_row)(const void *data, size_t length, float sign, bool last) {
    const T *x = data;
    T extreme;
    NAME(rows)(sign > 0 ? GRAFT_FOLD_MAX : GRAFT_FOLD_MIN, &extreme, x, 1, length);
    size_t passed = 0;
    for (; passed + BATCH <= length; passed += BATCH) {
        const T *batch = x + (last ? length - passed - BATCH : passed);
        uint32_t found = 0;
        EACH_OF(BATCH, i) found |= NAME(matches)(batch[i], extreme);
        if (found) break;
    }
    while (!NAME(matches)(x[last ? length - 1 - passed : passed], extreme)) passed++;
    return (int64_t)(last ? length - 1 - passed : passed);
}

static void NAME(arg_columns)(int64_t *y, const void *data, size_t stride, size_t rows,
                              size_t columns, float sign, bool last) {
    T extremes[GRAFT_ARG_COLUMNS];
    NAME(columns)
    (sign > 0 ? GRAFT_FOLD_MAX : GRAFT_FOLD_MIN, extremes, data, stride, rows, columns);
    for (size_t k = 0; k < rows; k++) {
        size_t r = last ? k : rows - 1 - k;
        const T *x = (const T *)data + r * stride;
        EACH_BATCHED(columns, VECTOR, i, {
            int64_t held = y[i];
            y[i] = NAME(matches)(x[i], extremes[i]) ? (int64_t)r : held;
        });
    }
}

#undef VECTOR
#undef T
#undef Wrapping
#undef LOWEST
#undef HIGHEST
#undef NAME
