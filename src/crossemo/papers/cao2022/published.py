"""The tasks of Cao et al. 2022, and the figures that its text gives. We do not have its tables."""

from itertools import combinations

EMOTIONS = "anger", "happiness", "neutral", "sadness"
BASELINES = "pca", "lda", "ksr", "gfk", "sa", "meda", "jda", "tca", "bda", "tjm"
NETWORKS = "cnn", "addog"
PROPOSED = "hessian-entropy"
#: Each swept setting's symbol in the paper, and its values.
SWEEPS = {
    "neighbours": ("K", (3, 4, 5, 6, 7, 8, 9)),
    "exponent": ("mu", (-1 / 2, -1 / 3, -1 / 4, 1 / 4, 1 / 3, 1 / 2, 1)),
    "alignment": ("lambda", (0.001, 0.01, 0.1, 1, 10, 100, 1000)),
}

#: The layouts of the corpora whose six ordered pairs are the main experiment.
MAIN = "emodb", "nnime", "iemocap"
#: Every pair of layouts that the paper runs, in both directions.
PAIRS = (
    *combinations(MAIN, 2),
    ("iemocap", "msp-improv"),
    *((layout, "msp-podcast") for layout in (*MAIN, "msp-improv")),
)

#: The proposed method's weighted accuracy, by source and target.
ACCURACY = {("iemocap", "emodb"): 0.4688, ("iemocap", "nnime"): 0.6775}
#: Its means over the six main tasks. The unweighted one is given as 3.27 points lower.
MEANS = {"accuracy": 0.5820, "uar": 0.5493}
MAX_MEAN_ITERATIONS = 50
