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
    case GRAFT_FOLD_MAX: return NAME(is_nan)(x) ? x : GRAFT_MAX(x, acc);
    case GRAFT_FOLD_MIN: return NAME(is_nan)(x) ? x : GRAFT_MIN(x, acc);
    case GRAFT_FOLD_PRODUCT: return (T)(a * b);
    default: return (T)(a + b);
    }
}

VEC_INLINE T NAME(start)(graft_fold_kind kind) {
    if (kind == GRAFT_FOLD_PRODUCT) return 1;
    return kind == GRAFT_FOLD_MAX ? LOWEST : kind == GRAFT_FOLD_MIN ? HIGHEST : 0;
}

VEC_INLINE void NAME(fold_columns)(graft_fold_kind kind, T *acc, const T *x, size_t stride,
                                   size_t rows, size_t columns) {
    for (; rows; rows--, x += stride)
        EACH_BATCHED(columns, VECTOR, i, acc[i] = NAME(step)(kind, acc[i], x[i]));
}

static void NAME(columns)(graft_fold_kind kind, void *y, const void *x, size_t stride, size_t rows,
                          size_t columns) {
    T start = NAME(start)(kind), *acc = y;
    EACH_BATCHED(columns, VECTOR, i, acc[i] = start);
    SPECIALISE(kind, NAME(fold_columns)(fixed, acc, x, stride, rows, columns))
}

/* A row is folded onto two vectors, and those half onto half. */
VEC_INLINE T NAME(fold_row)(graft_fold_kind kind, const T *x, size_t length) {
    graft_fold_kind join = kind < GRAFT_FOLD_MAX ? GRAFT_FOLD_SUM : kind;
    T total = NAME(start)(kind);
    size_t done = 0;
    if (length >= VECTOR) {
        _Alignas(vf32) T even[VECTOR], odd[VECTOR];
        EACH_OF(VECTOR, i) even[i] = odd[i] = total;
        for (; done + 2 * VECTOR <= length; done += 2 * VECTOR) EACH_OF(VECTOR, i) {
                even[i] = NAME(step)(kind, even[i], x[done + i]);
                odd[i] = NAME(step)(kind, odd[i], x[done + VECTOR + i]);
            }
        if (done + VECTOR <= length) {
            EACH_OF(VECTOR, i) even[i] = NAME(step)(kind, even[i], x[done + i]);
            done += VECTOR;
        }
        EACH_OF(VECTOR, i) even[i] = NAME(step)(join, even[i], odd[i]);
        UNROLL for (int level = 1; level <= __builtin_ctz(VECTOR); level++) {
            size_t half = VECTOR >> level;
            EACH_OF(half, i) even[i] = NAME(step)(join, even[i], even[half + i]);
        }
        total = even[0];
    }
    for (; done < length; done++) total = NAME(step)(kind, total, x[done]);
    return total;
}

static void NAME(rows)(graft_fold_kind kind, void *y, const void *x, size_t rows, size_t length) {
    SPECIALISE(kind, for (size_t r = 0; r < rows; r++)((T *)y)[r] =
                         NAME(fold_row)(fixed, (const T *)x + r * length, length))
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
