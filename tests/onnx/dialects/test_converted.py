"""What skl2onnx and onnxmltools write agrees with ONNX Runtime, or else with the original."""

import warnings

import lightgbm
import numpy as np
import onnxmltools
import pytest
import skl2onnx
import xgboost
from onnxmltools.convert.common import data_types as tool_types
from skl2onnx.common import data_types as types
from sklearn import (
    calibration,
    cluster,
    compose,
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_extraction,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    mixture,
    multiclass,
    multioutput,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    random_projection,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline, make_union

from support import assert_close, randn, run, run_ort

X = abs(randn(90, 5))
CLASSES = np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [0.8, 1.6])
TARGET = X @ randn(5)
NEW = abs(randn(60, 5))
FEW = {"n_estimators": 5, "random_state": 0}

CLASSIFIERS = [
    *(svm.SVC(kernel=kernel) for kernel in ("linear", "poly", "rbf", "sigmoid")),
    svm.SVC(probability=True, random_state=0),
    svm.NuSVC(nu=0.3, decision_function_shape="ovo"),
    svm.LinearSVC(),
    linear_model.LogisticRegression(),
    linear_model.RidgeClassifier(),
    linear_model.SGDClassifier(loss="log_loss", random_state=0),
    linear_model.Perceptron(),
    tree.DecisionTreeClassifier(random_state=0),
    ensemble.RandomForestClassifier(**FEW),
    ensemble.ExtraTreesClassifier(**FEW),
    ensemble.GradientBoostingClassifier(**FEW),
    ensemble.AdaBoostClassifier(**FEW),
    ensemble.BaggingClassifier(**FEW),
    ensemble.StackingClassifier(
        [("a", tree.DecisionTreeClassifier(random_state=0)), ("b", naive_bayes.GaussianNB())], cv=2
    ),
    naive_bayes.BernoulliNB(binarize=0.7),
    naive_bayes.MultinomialNB(),
    neighbors.KNeighborsClassifier(),
    neural_network.MLPClassifier(8, max_iter=5, random_state=0),
    discriminant_analysis.LinearDiscriminantAnalysis(),
    discriminant_analysis.QuadraticDiscriminantAnalysis(),
    calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2, method="isotonic"),
    multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
    make_pipeline(preprocessing.StandardScaler(), decomposition.PCA(3), svm.SVC()),
]
OTHERS = [
    *(svm.SVR(kernel=kernel) for kernel in ("linear", "poly", "rbf", "sigmoid")),
    svm.NuSVR(),
    svm.LinearSVR(random_state=0),
    svm.OneClassSVM(),
    linear_model.BayesianRidge(),
    linear_model.ElasticNet(0.01),
    linear_model.HuberRegressor(),
    ensemble.RandomForestRegressor(**FEW),
    ensemble.GradientBoostingRegressor(**FEW),
    ensemble.AdaBoostRegressor(**FEW),
    ensemble.IsolationForest(**FEW),
    neighbors.KNeighborsRegressor(weights="distance"),
    neighbors.LocalOutlierFactor(novelty=True),
    gaussian_process.GaussianProcessRegressor(alpha=0.1),
    cross_decomposition.PLSRegression(),
    cluster.KMeans(3, random_state=0),
    mixture.GaussianMixture(2, random_state=0),
    decomposition.KernelPCA(3, kernel="rbf"),
    decomposition.TruncatedSVD(random_state=0),
    random_projection.GaussianRandomProjection(3, random_state=0),
    feature_selection.SelectKBest(feature_selection.f_regression, k=2),
    impute.KNNImputer(),
    preprocessing.KBinsDiscretizer(3, encode="onehot-dense", strategy="uniform"),
    preprocessing.PolynomialFeatures(),
    preprocessing.PowerTransformer(),
    make_union(preprocessing.RobustScaler(), preprocessing.Normalizer(), preprocessing.Binarizer()),
    compose.make_column_transformer(
        (preprocessing.MinMaxScaler(), [0, 3]),
        (impute.SimpleImputer(), [1]),
        remainder="passthrough",
    ),
]

pytestmark = pytest.mark.filterwarnings("ignore")


def agree(model, feed, tolerance=1e-4):
    expected = run_ort(model, feed)
    for level in (0, 1):
        for got, wanted in zip(run(model, feed, optimize=level), expected, strict=True):
            if isinstance(wanted, list):  # from ZipMap
                assert [list(row) for row in got] == [list(row) for row in wanted]
                got, wanted = (
                    np.array([[*row.values()] for row in rows]) for rows in (got, wanted)
                )
            assert_close(got, wanted, tolerance)


def convert(estimator, x=X, **options):
    with warnings.catch_warnings(action="ignore"):
        return skl2onnx.to_onnx(estimator, x[:1], target_opset={"": 18, "ai.onnx.ml": 3}, **options)


@pytest.mark.parametrize("labels", [CLASSES, np.array(["no", "yes"])[CLASSES % 2]], ids=len)
@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=lambda e: type(e).__name__)
def test_classifiers(estimator, labels):
    agree(convert(estimator.fit(X, labels)), {"X": NEW})


@pytest.mark.parametrize("estimator", OTHERS, ids=lambda e: type(e).__name__)
def test_regressors_and_transformers(estimator):
    agree(convert(estimator.fit(X, TARGET)), {"X": NEW})


def test_several_targets_and_distances_as_an_operator():
    fitted = multioutput.MultiOutputRegressor(svm.SVR()).fit(X, X[:, :2])
    agree(convert(fitted), {"X": NEW})
    fitted = neighbors.KNeighborsRegressor().fit(X, TARGET)
    agree(convert(fitted, options={"optim": "cdist"}), {"X": NEW})


@pytest.mark.parametrize(
    "vectorizer",
    [
        feature_extraction.text.CountVectorizer(),
        feature_extraction.text.TfidfVectorizer(ngram_range=(1, 2), stop_words=["the"]),
        feature_extraction.text.TfidfVectorizer(analyzer="char", sublinear_tf=True),
    ],
    ids=["counts", "pairs", "characters"],
)
def test_text_pipelines(vectorizer):
    texts = np.array(
        ["the cat sat", "a Dog ran, the dog sat", "cats and dogs", "no one ran"], object
    )
    fitted = make_pipeline(vectorizer, linear_model.LogisticRegression()).fit(texts, [0, 1, 0, 1])
    declared = [("X", types.StringTensorType([None]))]
    options = {id(vectorizer): {"locale": "C.UTF-8"}}
    agree(
        skl2onnx.convert_sklearn(fitted, initial_types=declared, options=options),
        {"X": texts[::-1]},
    )


def test_categories_and_dictionaries():
    words = np.array([["a", "x"], ["b", "y"], ["c", "x"]], object)
    declared = [("X", types.StringTensorType([None, 2]))]
    for encoder in (preprocessing.OneHotEncoder(), preprocessing.OrdinalEncoder()):
        agree(skl2onnx.convert_sklearn(encoder.fit(words), initial_types=declared), {"X": words})
    rows = [{"a": 1.0, "b": 2.0}, {"c": 3.0}]
    fitted = make_pipeline(feature_extraction.DictVectorizer(sparse=False), svm.SVR()).fit(
        rows, [0, 1]
    )
    declared = [
        ("X", types.DictionaryType(types.StringTensorType([1]), types.FloatTensorType([1])))
    ]
    agree(skl2onnx.convert_sklearn(fitted, initial_types=declared), {"X": {"c": 2.5, "new": 1.0}})


@pytest.mark.parametrize(
    ("estimator", "target", "fit"),
    [
        (lightgbm.LGBMClassifier, CLASSES, {}),
        (lightgbm.LGBMClassifier, CLASSES % 2, {"categorical_feature": [4]}),
        (lightgbm.LGBMRegressor, TARGET, {}),
        (xgboost.XGBClassifier, CLASSES, {}),
        (xgboost.XGBClassifier, CLASSES % 2, {}),
        (xgboost.XGBRegressor, TARGET, {}),
    ],
)
def test_boosted_trees_with_missing_values(estimator, target, fit):
    x, new = (
        np.where(rows > 2, np.nan, rows.round(1) * 10).astype(np.float32) for rows in (X, NEW)
    )
    light = estimator.__module__.startswith("lightgbm")
    settings = {"min_child_samples": 2, "min_data_per_group": 2, "verbose": -1} if light else {}
    fitted = estimator(**FEW, n_jobs=1, **settings).fit(x, target, **fit)
    converter = onnxmltools.convert_lightgbm if light else onnxmltools.convert_xgboost
    agree(
        converter(fitted, initial_types=[("X", tool_types.FloatTensorType([None, 5]))]), {"X": new}
    )
