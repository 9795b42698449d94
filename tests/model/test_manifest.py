"""Every unknown or missing key of `model.json` outside a method's state is named in the error."""

import json
import zipfile
from functools import reduce
from operator import getitem

import pytest
from factories import make_clusters, write_vector_corpora

import crossemo
from crossemo import CrossemoError

#: The keys that lead to each mapping whose own keys are fixed.
LOCATIONS = [
    (),
    ("features",),
    ("schemes", 0),
    ("source",),
    ("source", "corpora", 0),
    ("source", "classifier"),
    ("source", "classifier", "settings"),
    ("source", "plane"),
    ("source", "provenance"),
    ("method",),
    ("method", "settings"),
    ("labelled",),
]


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    """The archive members of a model file that has every optional part."""
    directory = tmp_path_factory.mktemp("manifest")
    (source, target), vector_file = write_vector_corpora(
        directory, a=make_clusters(0), b=make_clusters(1)
    )
    options = {"labelled": f"{target}::speaker=01", "labels": "sentiment", "features": vector_file}
    crossemo.save_model(crossemo.run(target, source=source, **options).model, directory / "model")
    with zipfile.ZipFile(directory / "model") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read_mapping(members, location):
    """Return a new copy of the manifest, and its mapping at `location`."""
    manifest = json.loads(members["model.json"])
    return manifest, reduce(getitem, location, manifest)


def load_manifest(members, manifest, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return crossemo.load_model(path)


@pytest.mark.parametrize("location", LOCATIONS, ids=str)
def test_an_unknown_key_is_named(members, tmp_path, location):
    manifest, mapping = read_mapping(members, location)
    mapping["surplus"] = 1
    with pytest.raises(CrossemoError, match=r"edited\.crossemo .* unknown key 'surplus'"):
        load_manifest(members, manifest, tmp_path / "edited.crossemo")


@pytest.mark.parametrize("location", LOCATIONS, ids=str)
def test_each_missing_key_is_named(members, tmp_path, location):
    keys = set(read_mapping(members, location)[1])
    if location[-1:] == ("settings",):
        keys -= {*crossemo.make_method("mixture").optional_settings}
    assert keys
    for key in keys:
        manifest, mapping = read_mapping(members, location)
        del mapping[key]
        with pytest.raises(CrossemoError, match=rf"edited\.crossemo .* lacks the key '{key}'"):
            load_manifest(members, manifest, tmp_path / "edited.crossemo")
