"""The AFSR paper's tasks, and its tables in percent. We do not have its figures."""

PROPOSED, FEATURES = "afsr", "is10"
_B, _C, _E = LAYOUTS = "emodb", "casia", "enterface"
#: The layouts of each task's source and target. Every row below is in this order.
TASKS = (_B, _C), (_B, _E), (_C, _E), (_C, _B), (_E, _B), (_E, _C)

#: Table 5: the UAR of AFSR on each feature set.
BY_FEATURES = {
    "is09": (37.33, 35.78, 29.28, 41.01, 55.11, 34.28),
    "is10": (44.96, 44.31, 36.84, 62.91, 58.48, 35.10),
    "is11": (33.51, 38.09, 32.39, 24.17, 52.17, 32.03),
    "is12": (31.63, 39.93, 33.75, 24.34, 55.34, 35.69),
    "is13": (41.95, 38.98, 34.95, 58.00, 55.44, 37.97),
    "egemaps": (42.86, 36.34, 36.90, 55.24, 48.81, 39.93),
}
#: Table 6: the UAR of each method.
BY_METHOD = {
    "svm": (37.80, 32.47, 25.69, 44.12, 32.00, 27.40),
    "tca": (37.70, 31.23, 26.02, 39.50, 33.68, 26.40),
    "tsdsl": (37.40, 35.44, 33.25, 56.74, 47.41, 32.50),
    "jdar": (38.60, 38.14, 28.43, 49.58, 48.74, 30.30),
    "dann": (42.89, 36.53, 29.17, 57.64, 52.67, 36.60),
    "dasa": (41.40, 40.11, 32.09, 51.47, 52.35, 36.10),
    PROPOSED: BY_FEATURES[FEATURES],
}
#: Table 7: what it reads off AFSR's confusion matrices.
BY_MEASURE = {
    "macro_precision": (43.04, 38.86, 32.66, 60.04, 54.87, 38.25),
    "macro_recall": (43.43, 40.28, 32.49, 57.10, 56.90, 37.54),
    "macro_f1": (42.66, 38.50, 32.50, 57.53, 55.19, 36.64),
}
DISCREPANCY = (
    "The paper gives AFSR's mean UAR as 46.75. Its Table 6 averages 47.10, and the recalls of its "
    "Table 7 average 44.62. Published means here are worked out from the tasks' figures."
)
