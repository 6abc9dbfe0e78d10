"""Converted forests and boosted trees, beside ONNX Runtime and the library that trained them."""

import argparse
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import report, runtimes, timing
from bench.models import MODELS_DIR

FEATURES, CATEGORIES = 30, 4
Table = NDArray[np.float32]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", default=list(_TRAINERS), help="default: all")
    parser.add_argument("-t", "--threads", type=int, default=1)
    parser.add_argument("-s", "--seconds", type=float, default=1, help="for each contender")


def _table(rows: int, seed: int, holes: bool) -> tuple[Table, NDArray[np.int64]]:
    """Rows whose first columns are categories, and three classes that depend on them noisily."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, FEATURES), np.float32)
    x[:, :CATEGORIES] = rng.integers(12, size=(rows, CATEGORIES))
    mixed = np.sin(x @ np.random.default_rng(0).standard_normal((FEATURES, 3)) / 8)
    y = np.argmax(mixed + x[:, 5:8] * x[:, 8:11] + 0.3 * rng.standard_normal((rows, 3)), axis=1)
    if holes:
        x[:, CATEGORIES:][rng.random((rows, FEATURES - CATEGORIES)) < 0.05] = np.nan
    return x, y


def _boosted(estimator: Any, converter: str, **options: Any) -> Any:
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    types = [("x", FloatTensorType([None, FEATURES]))]
    return getattr(onnxmltools, converter)(estimator, initial_types=types, **options)


def _lightgbm(x: Table, y: NDArray[np.int64]) -> tuple[Any, Any]:
    from lightgbm import LGBMClassifier

    fitted = LGBMClassifier(n_estimators=300, num_leaves=63, n_jobs=1, verbose=-1).fit(x, y % 2)
    return fitted, _boosted(fitted, "convert_lightgbm", zipmap=False)


def _xgboost(x: Table, y: NDArray[np.int64]) -> tuple[Any, Any]:
    from xgboost import XGBClassifier

    fitted = XGBClassifier(n_estimators=100, max_depth=6, n_jobs=1).fit(x, y)
    return fitted, _boosted(fitted, "convert_xgboost")


def _random_forest(x: Table, y: NDArray[np.int64]) -> tuple[Any, Any]:
    from skl2onnx import to_onnx
    from sklearn.ensemble import RandomForestClassifier

    fitted = RandomForestClassifier(100, random_state=0).fit(x, y)
    return fitted, to_onnx(fitted, x[:1], options={"zipmap": False})


def _pipeline(x: Table, y: NDArray[np.int64]) -> tuple[Any, Any]:
    """An imputer, a scaler, a one-hot encoder, trees and a ZipMap."""
    from skl2onnx import to_onnx
    from sklearn import compose, ensemble, impute, pipeline, preprocessing

    numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(sparse_output=False), list(range(CATEGORIES))),
        (numbers, list(range(CATEGORIES, FEATURES))),
    )
    trees = ensemble.RandomForestClassifier(100, max_depth=8, random_state=0)
    fitted = pipeline.make_pipeline(columns, trees).fit(x, y)
    return fitted, to_onnx(fitted, x[:1])


_TRAINERS: dict[str, Callable[[Table, NDArray[np.int64]], tuple[Any, Any]]] = {
    "lightgbm": _lightgbm,
    "xgboost": _xgboost,
    "random-forest": _random_forest,
    "pipeline": _pipeline,
}


def _probabilities(outputs: list[Any]) -> NDArray[Any]:
    scores = outputs[1]
    return np.array([list(row.values()) for row in scores]) if isinstance(scores, list) else scores


def run(arguments: argparse.Namespace) -> None:
    import onnx

    threads, names = arguments.threads, ["graft", "onnxruntime"]
    print(f"{report.processor()}; median times in ms")
    print(report.table_head(f"threads: {threads}", [*names, "own library", "speed-up"]))
    for name in arguments.names:
        holes = name != "random-forest"
        path = MODELS_DIR / f"trees-{name}.onnx"
        if not path.exists():
            fitted, model = _TRAINERS[name](*_table(10_000, 1, holes))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".pickle").write_bytes(pickle.dumps(fitted))
            path.write_bytes(model.SerializeToString())
        fitted = pickle.loads(path.with_suffix(".pickle").read_bytes())
        (fitted[-1] if name == "pipeline" else fitted).set_params(n_jobs=threads)
        key = onnx.load(path).graph.input[0].name
        contests: dict[str, dict[str, Callable[[], Any]]] = {}
        for rows in (10_000, 1):
            x = _table(rows, 2, holes)[0]
            calls = {peer: runtimes.load(peer, path, {key: x}, threads) for peer in names}
            ours, theirs = (_probabilities(calls[peer]()) for peer in names)
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
            contests[f"{name}, {rows:,}"] = calls | {"own": partial(fitted.predict_proba, x)}
        contests[f"{name}, opening"] = {
            peer: partial(runtimes.load, peer, path, {}, threads) for peer in names
        }
        for title, calls in contests.items():
            times = {k: t.median_ms for k, t in timing.interleave(calls, arguments.seconds).items()}
            cells = [report.figure(times.get(peer, np.nan)) for peer in [*names, "own"]]
            speedup = report.figure(times["onnxruntime"] / times["graft"], "x")
            print(report.table_line(title, [*cells, speedup]), flush=True)
