from crossemo.core.parameters import format_argument, format_parameter, use_flag_names


def test_parameters_are_keywords_for_a_python_caller():
    assert format_parameter("split_column") == "split_column"
    assert format_argument("method", "coral") == "method='coral'"
    assert format_argument("inductive", True) == "inductive=True"


def test_parameters_are_flags_inside_use_flag_names():
    with use_flag_names({"mapping": "--map"}):
        assert format_parameter("split_column") == "--split-column"
        assert format_parameter("mapping") == "--map"
        assert format_argument("seed", 1) == "--seed 1"
        assert format_argument("inductive", True) == "--inductive"
    assert format_parameter("mapping") == "mapping"
