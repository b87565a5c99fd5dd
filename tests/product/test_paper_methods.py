from scenes import GRASS, scene


def test_hsn_labels_with_any_segmentations_and_follows_the_collection(copy):
    copy.build("hsn")
    every, one = (copy.evaluate("hsn", segmentations=each) for each in ("ABCDEF", "E"))
    assert min(every.pixel_accuracy, one.pixel_accuracy) > 0.7
    assert every.confusion != one.confusion
    assert copy.explain(scene(50)[0], 5, 110, "hsn").regions[0].label == "grass"
    copy.evaluate("hsn", images=["scene0"], segmentations="A")
    assert len(copy.sql("SELECT DISTINCT fold FROM hsn_classifiers")) == 2
    copy.merge_classes("grass", "road")
    assert GRASS not in copy.parse(scene(50)[0], "hsn", segmentations="A").labels


def test_tuning_is_stored_and_can_be_set_aside(copy):
    tuning = copy.tune("mrf", metric="class_accuracy", limit=5, smoothing=50)
    assert tuning.after["class_accuracy"] > tuning.before["class_accuracy"]
    copy.build("slico100")
    assert copy.evaluate("mrf").settings == tuning.settings | {"pairwise": "cooccurrence"}
    assert copy.evaluate("mrf", tuned=False).settings["weights"] == [1] * 20
