import pytest
from corpus_helpers import load_rows
from factories import create_empty_files

from crossemo import CrossemoError, load_corpus
from crossemo.data.labels import LabelMapping


def test_emodb_excludes_laryngograph_and_hidden_files(tmp_path, caplog):
    create_empty_files(
        tmp_path, "wav/03a01Fa.wav", "wav/16B10WB.FLAC", "wav/08a02Ab.wav", "lar/03a01Fa_xgg.wav"
    )
    create_empty_files(tmp_path, "notes.txt", "._03a01Fa.wav", "__MACOSX/03a01Ta.wav", "extra.wav")
    assert load_rows(tmp_path, "speaker", "emotion", "gender", layout="emodb") == [
        ("", "", ""),
        ("03", "happiness", "male"),
        ("08", "fear", "female"),
        ("16", "anger", "female"),
    ]
    assert "extra.wav" in caplog.text
    assert "laryngograph files 1" in caplog.text


def test_crema_d_deduplicates_clips_and_reads_ages(tmp_path):
    for name in "1001_DFA_ANG_XX", "1002_IEO_SAD_HI":
        create_empty_files(
            tmp_path, f"AudioMP3/{name}.mp3", f"AudioWAV/{name}.wav", f"VideoFlash/{name}.flv"
        )
    (tmp_path / "VideoDemographics.csv").write_text("ActorID,Age,Sex\n1001,51,Male\n1002,66,Female")
    assert load_rows(tmp_path, "path", "emotion", "age", "gender", layout="crema-d") == [
        ("AudioWAV/1001_DFA_ANG_XX.wav", "anger", "51", "male"),
        ("AudioWAV/1002_IEO_SAD_HI.wav", "sadness", "66", "female"),
    ]
    assert load_rows(f"{tmp_path / 'AudioWAV'}::age>=60", layout="crema-d") == [("1002", "sadness")]


def test_ravdess_excludes_duplicates_and_songs(tmp_path):
    names = "Actor_01/03-01-05-01-02-01-01.wav", "Actor_02/03-01-02-01-02-01-02.wav"
    create_empty_files(tmp_path, *names, *(f"again/{name}" for name in names))
    create_empty_files(
        tmp_path, "Actor_01/03-02-05-01-02-01-01.wav", "Actor_01/01-01-05-01-02-01-01.mp4"
    )
    expected = [("01", "anger", "male"), ("02", "calm", "female")]
    assert load_rows(tmp_path, "speaker", "emotion", "gender", layout="ravdess") == expected


@pytest.mark.parametrize(
    ("layout", "files"),
    [
        ("emovo", {"f1/dis-f1-b1.wav": ("f1", "disgust"), "m2/gio-m2-n5.wav": ("m2", "happiness")}),
        (
            "tess",
            {
                "OAF_neutral/OA_bite_neutral.wav": ("OAF", "neutral"),
                "YAF_pleasant_surprised/YAF_back_ps.wav": ("YAF", "surprise"),
            },
        ),
        (
            "savee",
            {
                "DC/sa01.wav": ("DC", "sadness"),
                "JE/sa01.wav": ("JE", "sadness"),
                "KL_su15.wav": ("KL", "surprise"),
                "JK_a01.wav": ("JK", "anger"),
            },
        ),
        (
            "enterface",
            {
                "subject 11/anger/sentence 1/s12_an_1.avi": ("11", "anger"),
                "subject 12/anger/sentence 1/s12_an_1.avi": ("12", "anger"),
                "subject 3/fear/sentence 2/s_3_ef_2.avi": ("3", "fear"),
                "subject 6/anger/s6_an.avi": None,
            },
        ),
        (
            "casia",
            {
                "wangzhe/angry/201.wav": ("wangzhe", "anger"),
                "ZhaoZuoxiang/sad/201.wav": ("zhaozuoxiang", "sadness"),
                "wangzhe/angry/201.peak": None,
                "Chang.Liu/normal/1.wav": ("liuchanhg", "neutral"),
                "fear/203-fear-zhaoquanyin.wav": ("zhaoquanyin", "fear"),
            },
        ),
    ],
)
def test_layout_parses_speaker_and_emotion_from_path(tmp_path, layout, files):
    assert load_rows(create_empty_files(tmp_path, *files), layout=layout) == sorted(
        filter(None, files.values())
    )


def test_iemocap_reads_labels_and_turn_speakers(tmp_path):
    turns = {"F000": "neu", "M000": "exc", "M001": "xxx", "F001": "hap", "F002": "fru"}
    for session, dialog in (1, "Ses01F_impro01"), (2, "Ses02M_script01_1b"):
        root = tmp_path / f"Session{session}"
        create_empty_files(root, *(f"sentences/wav/{dialog}/{dialog}_{turn}.wav" for turn in turns))
        create_empty_files(
            root, f"dialog/wav/{dialog}.wav", f"dialog/EmoEvaluation/Categorical/{dialog}_e.txt"
        )
        lines = [
            f"[6.2901 - 8.2357]\t{dialog}_{turn}\t{code}\t[2.5, 2.5, 2.5]\nC-E2:\tAnger;\t()\n"
            for turn, code in turns.items()
        ]
        (root / f"dialog/EmoEvaluation/{dialog}.txt").write_text("% header\n\n" + "\n".join(lines))
    actual = load_rows(tmp_path, layout="iemocap")
    assert len(actual) == 10
    assert actual[3:5] == [("Ses01M", ""), ("Ses01M", "excitement")]
    mapping = LabelMapping.parse("ang,hap,neu,sad", {"exc": "hap"})
    assert [mapping.map_training_label(label) for _, label in actual[:5]] == [
        "",
        "happiness",
        "neutral",
        "",
        "happiness",
    ]
    (tmp_path / "Session2/dialog/EmoEvaluation/Ses02M_script01_1b.txt").unlink()
    with pytest.raises(CrossemoError, match="Session2/dialog/EmoEvaluation"):
        load_corpus(tmp_path)


@pytest.mark.parametrize("name", ["Evaluation.txt", "Evalution.txt"])
def test_msp_improv_uses_perceived_emotion(tmp_path, name):
    clips = {"S01A-F01-P-FM01": "H", "S01A-M01-P-MF01": "X"}
    create_empty_files(tmp_path, *(f"session1/S01A/P/MSP-IMPROV-{clip}.wav" for clip in clips))
    (tmp_path / name).write_text(
        "".join(
            f"UTD-IMPROV-{clip}.avi; {code}; A:3; V:2; D:3 ; N:3;\nrater-p1; Angry; A:1;\n\n"
            for clip, code in clips.items()
        )
    )
    assert load_rows(tmp_path, layout="msp-improv") == [("F01", "happiness"), ("M01", "")]


@pytest.mark.parametrize("name", ["labels_consensus.csv", "labels_concensus.csv"])
def test_msp_podcast_reads_consensus_labels(tmp_path, name):
    create_empty_files(
        tmp_path, *(f"Audios/MSP-PODCAST_0001_000{n}.wav" for n in range(4)), f"Labels/{name}"
    )
    (tmp_path / "Labels" / name).write_text(
        "FileName,EmoClass,EmoAct,EmoVal,EmoDom,SpkrID,Gender,Split_Set\n"
        "MSP-PODCAST_0001_0000.wav,U,1,1,1,30,Male,Test1\n"
        "MSP-PODCAST_0001_0001.wav,C,1,1,1,Unknown,Unknown,Train\n"
        "MSP-PODCAST_0001_0002.wav,X,1,1,1,31,Female,Train\n"
    )
    expected = [("", ""), ("", "contempt"), ("30", "surprise"), ("31", "")]
    assert load_rows(tmp_path, layout="msp-podcast") == expected
    assert load_rows(f"{tmp_path}::Split_Set=Test1", layout="msp-podcast") == [("30", "surprise")]


def test_nnime_uses_votes_and_not_scene_as_label(tmp_path):
    create_empty_files(
        tmp_path, "wav/angry_04_B_002.wav", "wav/happy_22_A_001.wav", "wav/sad_01_A_001.wav"
    )
    assert {label for _, label in load_rows(tmp_path, layout="nnime")} == {""}
    (tmp_path / "labels_consensus_1.csv").write_text(
        ",angry,sad,neutral,happy,joy,EmoAct,EmoVal,SpkrID,Gender,Split_Set\n"
        "angry_04_B_002.wav,0.1,0,0.9,0,0,1,1,1,Male,Train\n"
        "happy_22_A_001.wav,0,0.4,0,0.3,0.3,1,1,2,Male,Train\n"
        "sad_01_A_001.wav,0.5,0.5,0,0,0,1,1,3,Female,Test\n"
    )
    assert load_rows(tmp_path, layout="nnime") == [
        ("01_A", ""),
        ("04_B", "happiness"),
        ("04_B", "neutral"),
    ]


@pytest.mark.parametrize(("name", "clips", "speakers"), [("emodb", 535, 10), ("ravdess", 1440, 24)])
def test_real_corpus_has_expected_counts(real_data, name, clips, speakers):
    table = load_corpus(real_data / name).table
    assert (len(table), table["speaker"].nunique()) == (clips, speakers)


def test_meld_matches_labels_by_split_and_prefers_corrected_files(tmp_path, caplog):
    test_directory = "output_repeated_splits_test"
    create_empty_files(
        tmp_path,
        "train_splits/dia0_utt0.mp4",
        "dev_splits_complete/dia0_utt0.mp4",
        f"{test_directory}/dia0_utt0.mp4",
        f"{test_directory}/final_videos_testdia0_utt0.mp4",
        f"{test_directory}/dia9_utt9.mp4",
    )
    header = "Sr No.,Utterance,Speaker,Emotion,Dialogue_ID,Utterance_ID,StartTime,EndTime\n"
    for split, emotion in ("train", "joy"), ("dev", "anger"), ("test", "fear"):
        rows = [f'1,"Oh, hi",Ross,{emotion},0,{n},"00:16:16,059","00:16:21,731"\n' for n in (0, 1)]
        (tmp_path / f"{split}_sent_emo.csv").write_text(header + "".join(rows))
    assert load_rows(tmp_path, "split", "path", "speaker", "emotion", layout="meld") == [
        ("dev", "dev_splits_complete/dia0_utt0.mp4", "Ross", "anger"),
        ("test", f"{test_directory}/dia9_utt9.mp4", "", ""),
        ("test", f"{test_directory}/final_videos_testdia0_utt0.mp4", "Ross", "fear"),
        ("train", "train_splits/dia0_utt0.mp4", "Ross", "happiness"),
    ]
    assert load_corpus(tmp_path / "train_splits").table["start"].isna().all()
    assert "no file for 3 labelled utterances" in caplog.text
    assert "no label for 1 file" in caplog.text
    (tmp_path / "dev_sent_emo.csv").unlink()
    with pytest.raises(CrossemoError, match=r"dev_sent_emo\.csv"):
        load_corpus(tmp_path)


def test_nnime_tie_in_smoothed_votes_is_unlabelled(tmp_path):
    create_empty_files(tmp_path, "happy_14_A_001.wav", "happy_14_B_001.wav")
    (tmp_path / "labels_consensus_1.csv").write_text(
        ",angry,neutral,happy,joy,SpkrID\n"
        "happy_14_A_001.wav,0.005,0.4775,0.005,0.4775,27\n"
        "happy_14_B_001.wav,0.005,0.4775,0.24125,0.24125,28\n"
    )
    assert load_rows(tmp_path, layout="nnime") == [("14_A", ""), ("14_B", "")]
