"""Tables 3 and 5 of Gasparini & Grossi 2022, and the sizes of its corpora."""

ADULTS, ELDERLY, ITALIAN = "CREMA-D under 60", "CREMA-D 60 and over", "EMOVO"
ROW_COUNTS = {ADULTS: 6950, ELDERLY: 492, ITALIAN: 504}
TABLES = {ELDERLY: "Table 3", ITALIAN: "Table 5"}
COLUMNS = "Macro-F1", "Negative F1", "Neutral F1", "Positive F1", "Accuracy"
#: Each target's figures in percent, by method and protocol, in the order of `COLUMNS`.
FIGURES = {
    ELDERLY: {
        ("source-only", "pairs"): (62, 79, 55, 51, 70),
        ("kliep", "speaker-out"): (60, 76, 57, 49, 67),
        ("kliep", "sentence-out"): (60, 76, 56, 47, 67),
        ("tradaboost", "speaker-out"): (62, 79, 56, 52, 70),
        ("tradaboost", "sentence-out"): (62, 78, 55, 52, 69),
    },
    ITALIAN: {
        ("source-only", "pairs"): (35, 71, 28, 7, 57),
        ("kliep", "speaker-out"): (33, 64, 19, 16, 48),
        ("kliep", "sentence-out"): (32, 68, 22, 6, 51),
        ("tradaboost", "speaker-out"): (44, 68, 25, 39, 56),
        ("tradaboost", "sentence-out"): (85, 91, 90, 74, 88),
    },
}
