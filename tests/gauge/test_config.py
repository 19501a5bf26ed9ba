import pytest

from marigraph_core.errors import InputError
from marigraph_gauge.config import load_config
from quay import write_config
from support import run


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("sensor_height", "sensor_hieght", "sensor_hieght is not a setting; perhaps you meant sensor_height"),
        ("[sonar]", "[sonar]\ncolour = 1", "sonar.colour is not a setting"),
        ("latitude = 44.15", "", "latitude is missing"),
        ("44.15", "144.15", "latitude should be less than or equal to 90"),
        ("5.0", "nan", "sensor_height should be a finite number"),
        ("5.0", "true", "sensor_height should be a number"),
        ("5.0", "5,0", "line 4"),
        ('"quay"', '"quay/1"', "station: use up to 64 letters, digits"),
        ("[sonar]", '[sonar]\ncompensation = "auto"', "sonar.compensation should be 'stock', 'housing' or 'fixed'"),
        ("[sonar]", '[sonar]\ncompensation = "fixed"', "assumed_temperature"),
        ("[sonar]", "bed_level = 6\n[sonar]", "bed_level must be below sensor_height"),
        ("mqtt://", "http://", "mqtt.url: write it as mqtt://host:1883"),
        ("mqtt://", "mqtt://me:hunter2@", "password_file"),
    ],
)
def test_each_mistake_is_named(tmp_path, old, new, words):
    path = write_config(tmp_path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError) as caught:
        load_config(path)
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_the_command_fails_with_one_sentence(tmp_path):
    done = run("marigraph-gauge", "run", "-c", write_config(tmp_path, top="trust_clok = true"))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "trust_clock" in done.stderr
