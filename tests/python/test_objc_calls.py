"""The check of calls into Objective-C finds every inexact one, and nothing else."""

import pytest

from bench.paths import ROOT
from scripts.objc_calls import problems


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\n((id (*)(id, SEL, ...))send)(a, b, 1);", "a.c:2: a function pointer"),
        ("id (*send)(id,\n SEL,\n ...);", "a function pointer"),
        ("id (*const send)(id, void (*)(int), ...);", "a function pointer"),
        ("((id (*)())send)(a, b, 1);", "a function pointer"),
        ("typedef id sender(id, SEL, ...);", "a function type"),
        ("extern id objc_msgSend(id, SEL, ...);", "exact type"),
        ("objc_msgSend(a, b, 1);", "exact type"),
        ("AK_METHOD(a, B, '+', \"c:\", REQUIRED, ak_id, AK_TAKES(ak_id, ...))", "variadic"),
        ('named("stringWithFormat:");', "variadic method"),
        ('named("arrayWithObjects:");', "variadic method"),
        ('named("dictionaryWithObjectsAndKeys:");', "variadic method"),
    ],
)
def test_reports(text, expected):
    (problem,) = problems("src/engines/ane/a.c", text)
    assert expected in problem


@pytest.mark.parametrize(
    "text",
    [
        "((bool (*)(id, SEL, uint32_t))objc_msgSend)(a, b, 21);",
        'void (*send)(void); dlsym(library, "objc_msgSend"); /* objc_msgSend(a, b, ...) */',
        'named("arrayWithObjects:count:");',
        "void log(const char *format, ...);",
        "#define AK_TAKES(...) (ak_id, ak_selector, __VA_ARGS__)",
    ],
)
def test_accepts(text):
    assert list(problems("src/engines/ane/a.c", text)) == []


def test_a_variadic_edit_of_the_engine_is_caught():
    path = "src/engines/ane/objc.h"
    text = (ROOT / path).read_text()
    assert list(problems(path, text)) == []
    assert list(problems(path, text.replace("(*send)(void)", "(*send)(ak_id, ak_selector, ...)")))
    assert list(problems(path, text.replace("ak_selector, __VA_ARGS__)", "ak_selector, ...)", 1)))
