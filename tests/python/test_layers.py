"""The layering check finds what it is there to find, and nothing else."""

import pytest

from scripts.layers import problems


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("src/ir/a.c", '\n#include "formats/b.h"', "src/ir/a.c:2: ir may not include formats"),
        ("src/ir/a.c", '#include "../passes/b.h"', "ir may not include passes"),
        ("src/ir/a.c", '#include "cli/cli.h"', "ir may not include cli"),
        ("include/anekit/a.h", "#include <base/b.h>", "anekit may not include base"),
        ("cli/a.c", '#include "../src/base/b.h"', "cli may not include base"),
        ("cli/a.c", "void ak_free(void *p);", "ak_free is not in the public API"),
        ("src/ir/a.c", '/* one\ntwo */\nfprintf(stderr, "x");', "a.c:3: stderr"),
        ("src/ir/a.c", "if (c == '\"') { abort(); }", "abort"),
        ("src/misc/a.c", "", "misc is not a layer"),
    ],
)
def test_reports(path, text, expected):
    (problem,) = problems(path, text)
    assert expected in problem


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("src/passes/a.c", '#include "ir/b.h"\n#include "passes/c.h"\n#include <sys/mman.h>'),
        ("src/ir/a.c", 'snprintf(b, 4, "exit(1)"); /* abort() */ loop->exit(); static_assert(1);'),
        ("src/ir/a.h", "void f(const char *, ...) __attribute__((format(printf, 1, 2)));"),
        ("cli/a.c", '#include "anekit/anekit.h"\n#include "cli.h"\nprintf("x");'),
        ("tests/unit/a.c", '#include "runtime/b.h"'),
    ],
)
def test_accepts(path, text):
    assert list(problems(path, text)) == []
