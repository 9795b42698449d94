"""The public corpora that are recognised by how their makers name the files."""

from crossemo.corpora.layouts import (
    casia,
    crema_d,
    emodb,
    emovo,
    enterface,
    iemocap,
    meld,
    msp_improv,
    msp_podcast,
    nnime,
    ravdess,
    savee,
    tess,
)

_MODULES = (
    emodb, crema_d, ravdess, emovo, tess, savee, enterface, casia, iemocap, msp_improv,
    msp_podcast, nnime, meld,
)  # fmt: skip
LAYOUTS = {module.LAYOUT.name: module.LAYOUT for module in _MODULES}
