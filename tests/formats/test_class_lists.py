import pytest
from dataset_makers import save

from superdb.core.errors import SuperdbError
from superdb.formats.classes.lists import read_class_list

COUNTED = {0: ("sky", None), 1: ("traffic light", None)}
VALUES = {3: ("sky", None), 7: ("traffic light", None)}
COLOURS = {0: ("sky", (0, 0, 255)), 1: ("traffic light", (255, 16, 0))}
BOTH = {3: COLOURS[0], 7: COLOURS[1]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sky\ntraffic light", COUNTED),
        ("\ufeffsky \r\n traffic light\r\n\r\n", COUNTED),
        ("# my classes\nsky\ntraffic light\n", COUNTED),
        ('Name\n"sky"\n"traffic light"\n', COUNTED),
        ("sky, traffic light\n", COUNTED),
        ("__ignore__\nsky\ntraffic light\n", COUNTED),
        ("3 sky\n7 traffic light\n", VALUES),
        ("3: sky\n\n7: traffic light\n", VALUES),
        ("sky=3\ntraffic light=7\n", VALUES),
        ("sky;3.0\ntraffic light;7.0\n", VALUES),
        ("Pixel Value, Class\n3, sky\n7, traffic light\n", VALUES),
        ("sky,3E+00\ntraffic light,7\nTotal,10\n", VALUES),
        ("id name\n3 sky\n7 traffic light\n", VALUES),
        ("Our classes;\n;\nlabel;name\n3;sky\n7;traffic light\n;\n", VALUES),
        ("name,category,id\nsky,nature,3\ntraffic light,object,7\n", VALUES),
        ("sky,#0000FF\ntraffic light,#ff1000\n", COLOURS),
        ("#0000ff sky\n#ff1000 traffic light\n", COLOURS),
        ("0 0 255\tsky\n255 16 0\ttraffic light\n", COLOURS),
        ("sky (0, 0, 255)\ntraffic light (255, 16, 0)\n", COLOURS),
        ("name,b,g,r\nsky,255,0,0\ntraffic light,0,16,255\n", COLOURS),
        ("3,sky,0,0,255\n7,traffic light,255,16,0\n", BOTH),
        ('id\tname\tcolor\n3\tsky\t"0,0,255"\n7\ttraffic light\tff1000\n', BOTH),
        ("type 1\ntype 2\n", {0: ("type 1", None), 1: ("type 2", None)}),
        ("sky\nroute 66\n", {0: ("sky", None), 1: ("route 66", None)}),
        ("type 1,4\ntype 2,5\n", {4: ("type 1", None), 5: ("type 2", None)}),
        ("__background__\ncar (red)\n", {0: ("background", None), 1: ("car (red)", None)}),
        ("label\nbottle\ncap\n", {0: ("bottle", None), 1: ("cap", None)}),
        ("0\n1\n", {0: ("0", None), 1: ("1", None)}),
    ],
)
def test_lists_as_people_write_them(tmp_path, text, expected):
    classes = read_class_list(save(tmp_path / "classes.csv", text)).classes
    assert {value: (c.name, c.colour) for value, c in classes.items()} == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "names no classes"),
        ("sky\n\nroad\ncar", "line 2 .*is empty"),
        ("sky,1\nroad,1", "line 2 .*repeats the value 1"),
        ("sky,1\nroad\ncar,3", "line 2 .*other columns"),
        ("sky,nature\nroad,ground", "several columns"),
        ("name,nr\nsky,3", "no heading `value`"),
        ("id,name\n1.5,sky", "no whole number"),
        ("sky,0,0,256\nroad,1,2,3", "not a colour"),
        ("café".encode("cp1252"), "not UTF-8"),
        pytest.param("".join(f"c{n}\n" for n in range(2000)), "limit", id="too many"),
    ],
)
def test_unclear_lists_are_refused(tmp_path, content, cause):
    with pytest.raises(SuperdbError, match=cause):
        read_class_list(save(tmp_path / "classes.txt", content))
