"""Every version of every operator in onnx.defs, with every type that it allows.

A version must give the results that its samples expect. Another type must give what the sample's
own type gives for the same values, wherever it can hold that result.
"""

import functools
import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, defs, helper, numpy_helper

import graft
from command import COMMAND, call_json
from schema_samples import port, samples
from scripts import operators
from support import assert_close, node, run

TYPE_ATTRIBUTES = ["to", "dtype", "output_datatype", "output_dtype", "output_type", "stash_type"]
# The samples that do not hold before an opset, because the operator meant something else.
CHANGED = {
    "(soft|hard)max_(axis_[01]|default)": 13,
    "onehot_negative_indices": 11,
    "prelu_broadcast": 7,
}
# Samples that suit every type better than the richest one does.
PREFERRED = (
    "resize_upsample_scales_nearest$|gridsample_nearest$|col2im$|test_equal$|dequantizelinear_axis"
)
# Where the type is part of the meaning, so that the result of another tells nothing.
ONLY_RUNS = (
    "TreeEnsemble T=.*16|Attention U=.*bool|NonZero T=.*string|Window T2=.*int"
    "|^Q.*(Linear T[23]|Conv T3|MatMul T3)="
)
MAPS = {"CastMap", "DictVectorizer", "ZipMap"}  # test_ml.py has these


def schemas():
    served = {row["operator"] for row in call_json("ops", "--json")["operators"]}
    every = sorted(defs.get_all_schemas_with_history(), key=lambda s: (s.name, s.since_version))
    return [s for s in every if not s.domain or s.name in served - MAPS]


# ---- Types, which are strings such as "seq(tensor(float))" ----


def element(kind):
    return re.search(r"(\w+)\)", kind)[1]


def code(kind):
    return TensorProto.DataType.Value(element(kind).upper())


def dtype_of(kind):
    return helper.tensor_dtype_to_np_dtype(code(kind))


def kind_of(value):
    if isinstance(value, list):
        return f"seq({kind_of(value[0]) if value else 'tensor(float)'})"
    name = TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(np.asarray(value).dtype))
    return f"tensor({name.lower()})"


def type_proto(kind):
    outer, inner = kind[:-1].split("(", 1)
    if outer == "tensor":
        return helper.make_tensor_type_proto(code(kind), None)
    wrap = helper.make_sequence_type_proto if outer == "seq" else helper.make_optional_type_proto
    return wrap(type_proto(inner))


def is_float(dtype):
    return "float" in dtype.name or dtype.kind == "c"


def convert(value, dtype):
    if isinstance(value, list):
        return [convert(item, dtype) for item in value]
    value = np.asarray(value)
    if value.dtype == dtype:
        return value
    if value.dtype == object:
        value = np.array([float(v or 0) for v in value.flat]).reshape(value.shape)
    value = value.real if value.dtype.kind == "c" else value
    value = value if value.dtype.kind in "iu" and dtype.kind in "iu" else value.astype(float)
    if dtype.kind == "O":
        return np.array([f"{v:.0f}" for v in value.flat], object).reshape(value.shape)
    return value.astype(dtype)


def fit(value, kind):
    """Values like these that the type holds, as that type."""
    if isinstance(value, list):
        items = [fit(item, element(kind) + ")") for item in value]
        return items if "seq" in kind else items[0]
    dtype, value = dtype_of(kind), np.asarray(value)
    if value.dtype.kind in "iu" and "float8" in dtype.name:
        value = value % 16  # so that it rounds to no more than a byte holds
    whole = value.dtype.kind == dtype.kind == "i" and dtype.itemsize > value.itemsize
    if value.dtype != dtype and value.dtype != object and not is_float(dtype) and not whole:
        value = np.nan_to_num(convert(value, np.dtype(float))).round().clip(-100, 100)
        value = np.abs(value) if dtype.name[0] in "ubo" else value
    return [convert(value, dtype)] if "seq" in kind else convert(value, dtype)


# ---- One node ----


def execute(schema, sample, kinds, **options):
    """Runs the sample, with `kinds` as the types of its inputs."""
    names = ["" if v is None else f"x{i}" for i, v in enumerate(sample.inputs)]
    results = ["" if v is None else f"y{i}" for i, v in enumerate(sample.outputs)]
    only = node(
        schema.name, names[: schema.max_input], results, domain=schema.domain, **sample.attributes
    )
    graph = helper.make_graph(
        [only],
        "one",
        [helper.make_value_info(n, type_proto(k)) for n, k in zip(names, kinds, strict=True) if n],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
    )
    opsets = {"": 21} | {schema.domain: schema.since_version}
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid(*o) for o in opsets.items()]
    )
    return run(model, {n: v for n, v in zip(names, sample.inputs, strict=True) if n}, **options)


def kinds_of(values):
    return [None if v is None else kind_of(v) for v in values]


def with_old_attributes(schema, sample):
    """Adds those that only the first opsets have."""
    old = {"consumed_inputs": [0], "broadcast": 1, "is_test": 1, "output_sequence": 1}
    given = {name: value for name, value in old.items() if name in schema.attributes}
    return sample._replace(attributes=given | sample.attributes)


def holds(schema, sample):
    return all(schema.since_version >= v for k, v in CHANGED.items() if re.search(k, sample.name))


def check_version(schema, sample):
    expected = [v for v in sample.outputs if v is not None]
    assert_close(execute(schema, sample, kinds_of(sample.inputs)), expected, 1e-3)


def tolerance(dtype):
    return max(1e-5, 8 * float(ml_dtypes.finfo(dtype).eps)) if is_float(dtype) else 0


def assert_agrees(actual, expected, kind):
    if isinstance(actual, list) or isinstance(expected, list):
        lists = (v if isinstance(v, list) else [v] for v in (actual, expected))
        for pair in zip(*lists, strict=False):
            assert_agrees(*pair, kind)
        return
    assert actual.shape == expected.shape
    if actual.dtype == expected.dtype == object:
        return np.testing.assert_array_equal(actual, expected)
    wanted, held = convert(expected, np.dtype(float)), convert(expected, actual.dtype)
    slack = max(tolerance(t) for t in (actual.dtype, expected.dtype, dtype_of(kind)))
    fits = np.isclose(convert(held, np.dtype(float)), wanted, rtol=slack * is_float(actual.dtype))
    got = convert(actual, np.dtype(float))
    assert_close(got[fits], wanted[fits], slack)


def retype(schema, sample, variable, kind):
    """The sample with a type variable bound anew, and the types of its inputs."""
    inputs, kinds, attributes = (
        list(sample.inputs),
        kinds_of(sample.inputs),
        dict(sample.attributes),
    )
    variables = [port(schema.inputs, i).type_str for i in range(len(inputs))]
    if schema.name == "If":  # whose branches give the value that follows the condition
        variables[1:] = ["V"]
    linked = re.search(
        "(?<!Reverse)Sequence|Optional|BitCast", schema.name
    )  # one element type throughout
    for i, value in enumerate(inputs):
        if value is None:
            continue
        if variables[i] == variable:
            kinds[i] = kind
        elif linked and not {variable, variables[i]} & {"I", "B"}:
            kinds[i] = kinds[i].replace(element(kinds[i]), element(kind))
        inputs[i] = fit(value, kinds[i])
    if variable not in variables or linked:
        for name in set(TYPE_ATTRIBUTES) & set(schema.attributes):
            named = schema.attributes[name].type.name == "STRING"
            attributes[name] = element(kind).upper() if named else code(kind)
    for name, value in attributes.items():
        formal = (schema.inputs if name == "keys_tensor" else schema.outputs)[0]
        if isinstance(value, onnx.TensorProto) and variable == formal.type_str:
            attributes[name] = numpy_helper.from_array(fit(numpy_helper.to_array(value), kind))
    return sample._replace(inputs=inputs, attributes=attributes), kinds


def check_type(schema, sample, variable, kind):
    changed, kinds = retype(schema, sample, variable, kind)
    own = kinds_of(sample.inputs)
    back = [
        None if v is None else fit(convert(v, dtype_of(k)), k)
        for v, k in zip(changed.inputs, own, strict=True)
    ]
    expected = execute(schema, sample._replace(inputs=back), own, optimize=0)
    formals = [port(schema.outputs, i) for i, v in enumerate(sample.outputs) if v is not None]
    for level in (0, 1):
        actual = execute(schema, changed, kinds, optimize=level)
        for formal, got, wanted in zip(formals, actual, expected, strict=True):
            if formal.type_str == variable and (not isinstance(got, list) or got):
                assert element(kind_of(got)) == element(kind), "the result's type"
            if not re.search(ONLY_RUNS, f"{schema.name} {variable}={kind}"):
                assert_agrees(got, wanted, kind)


def richest(found):
    """The sample with most ports; of those, one in float32, and then the smallest."""

    def merit(sample):
        values = [v for v in sample.inputs + sample.outputs if v is not None]
        arrays = [v for v in values if not isinstance(v, list)]
        finite = all(np.isfinite(v).all() for v in arrays if v.dtype == np.float32)
        sizes = [v.size for v in arrays]
        usual = "float)" in kind_of(values[0])
        return (
            bool(re.search(PREFERRED, sample.name)),
            all(sizes),
            len(values),
            usual,
            finite,
            -abs(sum(sizes) - 60),
        )

    return max(found, key=merit)


def bindings(schema, sample):
    for formals, values in (schema.inputs, sample.inputs), (schema.outputs, sample.outputs):
        for i, kind in enumerate(kinds_of(values)):
            yield port(formals, i).type_str, kind


def checks(schema):
    found = [with_old_attributes(schema, s) for s in samples(schema) if holds(schema, s)]
    assert found, f"{schema.name}-{schema.since_version} has no sample"
    for sample in found:
        yield sample.name, functools.partial(check_version, schema, sample)
    sample, seen = richest(found), {pair for s in found for pair in bindings(schema, s)}
    for constraint in schema.type_constraints:
        variable = constraint.type_param_str
        for kind in constraint.allowed_type_strs:
            if (variable, kind) not in seen:
                what = f"{sample.name} {variable}={kind}"
                yield what, functools.partial(check_type, schema, sample, variable, kind)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_version_and_type():
    failures = []
    for schema in schemas():
        for what, check in checks(schema):
            try:
                check()
            except (AssertionError, graft.Error) as error:
                why = " ".join(str(error).split())[:200]
                failures.append(f"{schema.name}-{schema.since_version}, {what}: {why}")
    assert not failures, "\n".join(failures)


def test_the_list_of_operators_is_current():
    assert operators.PAGE.read_text() == operators.page(COMMAND), "run scripts/operators.py"
