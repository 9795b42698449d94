"""The manifest formats of other speech toolkits."""

from crossemo.corpora.manifests import emobox, kaldi, lhotse, speechbrain

#: In order of detection. Kaldi is first, because its files are not tables.
MANIFEST_FORMATS = {
    module.MANIFEST_FORMAT.name: module.MANIFEST_FORMAT
    for module in (kaldi, lhotse, emobox, speechbrain)
}
