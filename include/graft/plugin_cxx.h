/* The macros of graft/plugin.h for C++11 and later, which has no compound literals and no _Generic.
 * Include that header, not this one. No exception may leave a step. */
#ifndef GRAFT_PLUGIN_CXX_H
#define GRAFT_PLUGIN_CXX_H

/* clang-format off */
extern "C++" {
#include <initializer_list>

namespace graft_detail {

constexpr graft_attr_kind kind(const int64_t *) { return GRAFT_ATTR_INT; }
constexpr graft_attr_kind kind(const double *) { return GRAFT_ATTR_FLOAT; }
constexpr graft_attr_kind kind(const bool *) { return GRAFT_ATTR_BOOL; }
constexpr graft_attr_kind kind(const char *const *) { return GRAFT_ATTR_STRING; }
constexpr graft_attr_kind kind(const graft_dtype *) { return GRAFT_ATTR_DTYPE; }
constexpr graft_attr_kind kind(const graft_ints *) { return GRAFT_ATTR_INTS; }
constexpr graft_attr_kind kind(const graft_floats *) { return GRAFT_ATTR_FLOATS; }
constexpr graft_attr_kind kind(const graft_strings *) { return GRAFT_ATTR_STRINGS; }
constexpr graft_attr_kind kind(const graft_tensor *const *) { return GRAFT_ATTR_TENSOR; }
constexpr graft_attr_kind kind(const graft_graph *const *) { return GRAFT_ATTR_GRAPH; }

inline graft_ints ints(std::initializer_list<int64_t> values) {
    return {values.begin(), values.size()};
}

inline graft_node *emit_node(graft_builder *b, const char *op,
                             std::initializer_list<graft_value> inputs) {
    return graft_emit(b, op, inputs.begin(), inputs.size());
}

}
}

/* The numbers last to the end of the statement, and not of the block as they do in C. */
#undef GRAFT_INTS
#define GRAFT_INTS(...) graft_detail::ints({__VA_ARGS__})

#undef GRAFT_EMIT
#define GRAFT_EMIT(b, op, ...) graft_detail::emit_node(b, op, {__VA_ARGS__})

#undef GRAFT_PORTS
#define GRAFT_PORTS(...) \
    ([] { static const graft_port ports[] = {__VA_ARGS__, {}}; return +ports; }())

#undef GRAFT_FIELD_OR
#define GRAFT_FIELD_OR(type, member, fallback)                                     \
    {#member, graft_detail::kind(static_cast<decltype(type::member) *>(nullptr)), \
     offsetof(type, member), static_cast<double>(fallback)}
/* clang-format on */

#endif
