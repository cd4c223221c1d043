"""The template language, against Jinja2."""

import json
import random

import pytest
from sample_chats import HELLO, JINJA, outcomes
from small_tokenizers import stage, tokenizer, write
from tokenizer_api import RefusalError, Tokenizer

CHAT = {
    "messages": [HELLO],
    "s": ' Größe, ΟΔΟΣ o\'k\t"世界" 😀\x1c\x7f\xa0\\\r\nnext-line  ',
    "l": [3, 1.5, -2, 1e16, 1e-5, True],
    "w": ["b", "A", "a", "C", ""],
    "d": {"z": 1, "items": [None, {}], "B": "x", "big": 10**25},
    "r": [{"n": "b", "v": {"k": 2}}, {"n": "a", "v": {"k": 1}}, {"n": "a", "v": {}}],
}


@pytest.fixture
def loaded(tmp_path):
    write(tmp_path, tokenizer(stage("BPE", vocab={}, merges=[]), {}))

    def load(source):
        (tmp_path / "chat_template.jinja").write_bytes(source.encode())
        return Tokenizer(tmp_path)

    return load


EXPRESSIONS = r"""
s, l, d, (), (1,), [u], none, 1_000, 2.50e3, -0.0, 'a' "b", '\x41\u00e9\101\''
1 + 2 * 3 - 2 ** 3 ** 2, -2 ** 2, 7 // -2, -7 % 3, 7.5 // 2, -7.5 % 2, 1 / 4, 2 ** -1, true + 1
'a' ~ 1 ~ u ~ none, 'ab' * 2, 2 * [0], [1] + [2], (1,) + (2,), -l[0] | abs, +1
1 < 2 < 2, 1 == 1.0, [1] == (1,), [1, 2] < [1, 3], 'a' <= 'B', u == u, d == d.copy(), 2 >= 2
'ö' in s, 'z' in d, 4 not in l, 1 in u, not 1 in l, 0 or u or 'x', 1 and [], 'x' if 0
s[3], s[-4], s[99], s[2:9], s[::-3], s[9:2], l[1:], l[:-1:2], l[-99:99], l[4:0:-2], r.0.n
d.z, d['B'], d.no, d['items'], d.items is callable, r[0]['items'] is defined, none.x, d[0], l.z
s.strip(), s.lstrip(' G'), s.rstrip(), s.split(), s.split(none, 2), s.rsplit(none, 2)
s.split('e'), s.rsplit('e', 1), 'aaa'.rsplit('aa'), ''.split(), ''.split(','), s.splitlines()
s.splitlines(true), s.partition(','), s.rpartition('?'), s.find('e'), s.rfind('e'), s.find('?')
s.find('e', 7), s.count('e'), s.startswith((' G', 'x')), s.endswith('x'), s.removesuffix(' ')
s.upper(), s.lower(), s.title(), 'aB c'.capitalize(), s.replace('e', 'é', 1), 'aé'.replace('', '-')
'-'.join(w), '{} {{}} {}'.format(1, l), '{1}{0}{a}'.format(1, 2, a=3), '%s %d%% %r' % (l, 2.7, s)
d.get('z'), d.get('y'), d.get('y', 2), d.keys() | list, d.values() | first, d.items() | list
l.index(-2), w.count('a'), dict(d, a=1), dict([(1, 2)]), {1: 2, 1.0: 3, 'a': {'b': 1}}
range(3) | list, range(9, 0, -4) | list, range(2, 1) | length, strftime_now('%A %-d %b %Y %H:%M')
s | tojson, s | tojson(true), d | tojson(indent=2), d | tojson(separators=(',', ':'), sort_keys=1)
l | tojson, {1: (), none: 2} | tojson(indent='\t'), '{"a": [1.0]}' | from_json
[] | tojson(indent=0), '%s' | format(1), 1 is ne(2)
u | default('x'), '' | default('x'), '' | d('x', true), none | default(1), u | default, u | length
s | length, d | count, s | trim, 1 | trim, s | title, s | capitalize, 1 | replace(1, 2), l | string
s | indent, 'a\n\nb\n' | indent(1, true), 'a\n\nb' | indent('>', blank=true), s | e
'<' + ('<' | safe) + '&', ('<' | safe) ~ '&', ('<' | safe | trim) + '"', ('<' | safe) | e
' 12 ' | int, '1.9' | int, 'x' | int, 'x' | int(7), -2.7 | int, none | int, '1e3' | float, 2 | float
2.5 | round, 2.675 | round(2), 3 | round, 2.11 | round(1, 'ceil'), 2.19 | round(1, 'floor')
w | sort, w | sort(true, true), r | sort(attribute='n'), r[:2] | sort(attribute='n,v.k', reverse=1)
d | dictsort, d | dictsort(true), {'a': 2, 'b': 1} | dictsort(by='value'), w | unique | list
l | min, l | max, w | max, r | min(attribute='n'), [] | max, l | sum, r[:2] | sum('v.k', 10)
l | first, s | last, [] | last, d | first, l | reverse | list, s | reverse, d | items | list
l | join(', '), r | join('/', 'n'), w | map('upper') | list, w | map('replace', 'a', 'z') | join
r | map(attribute='v.k', default=0) | list, w | select | list, l | reject('lt', 2) | list
r | selectattr('v.k', 'defined') | list, r | rejectattr('n', 'in', ['a']) | list, u | items | list
1 if [] | select else 0, none | selectattr('a') | list, (l | select)[0], u | list, 'ab' | list
u is defined, u is iterable, u is sequence, d is sequence, d.keys() is sequence, s is iterable
true is number, true is integer, 1 is true, 0 is false, 1.0 is float, d is mapping, u is not none
3 is odd, 3 is even, 9 is divisibleby 3, 1 is in l, true is sameas true, 1 is sameas true
"""
BLOCKS = [
    "{% for a, b in d | items if a != 'z' %}{{ loop.index }}/{{ loop.length }}{{ a }}{% endfor %}",
    "{% for x in w %}{{ loop.previtem, loop.nextitem, loop.revindex }}"
    "{{ loop.cycle(1, 2) }}{% endfor %}",
    "{% for x in [] %}a{% else %}b{% endfor %}{% for x in l %}{% break %}{% else %}c{% endfor %}",
    "{% for x in l %}{% if x < 0 %}{% continue %}{% endif %}{{ x }}{% endfor %}{{ x }}",
    "{% for x in 1, 2 %}{% for y in 'ab' %}{{ loop.last }}{% endfor %}{{ loop.last }}{% endfor %}",
    "{% set n = 1 %}{% for x in l %}{{ n }}{% set n = n + 1 %}{{ n }}{% endfor %}{{ n }}",
    "{% set n = namespace({'a': 1}, b=2) %}{% for x in l %}{% set n.a = x %}{% endfor %}{{ n.a }}",
    "{% if u %}a{% elif 0 %}{% elif 1 %}{% set v, (x, y) = 1, 'ab' %}{% else %}d{% endif %}{{ y }}",
    "{% set t | upper | trim %} a{% set i = 1 %} {% endset %}{{ t, i }}",
    "{% filter replace('a', 'b') | upper %}a{{ 'a' }}{% endfilter %}",
    "{% macro m(a, b=a ~ 1, c=2) %}{{ a, b, c, g }}{% endmacro %}{% set g = 5 %}"
    "{{ m(1) }}{{ m(1, c=3) }}{{ m() }}{{ m(1, u) }}{% for g in l %}{{ m(g) }}{% endfor %}",
    "{% macro f(n) %}{{ n }}{% if n %}{{ f(n - 1) | trim }}{% endif %}{% endmacro %}{{ f(30) }}",
    "{% set g = l | select %}{{ g | first }}{{ g | list }}{{ g | list }}",
    "{% raw %}\n{{ a }}\n  {% endraw %}\nb {%- raw -%} {% if %} {%- endraw +%}\n",
    "{{ {1: {2: '}}'}} }}",
]
SOURCES = ["{{ " + line + " }}" for line in EXPRESSIONS.strip().splitlines()] + BLOCKS


@pytest.mark.parametrize("source", SOURCES)
def test_it_renders_as_jinja2_does(loaded, source):
    expected, text = outcomes(loaded(source), JINJA.from_string(source), CHAT)
    assert expected is not None
    assert text == expected


def test_white_space_is_trimmed_as_jinja2_does(loaded):
    rng = random.Random(0)

    def space():
        return "".join(rng.choices([" ", "\t", "\n", "\r\n", "\xa0", "a"], k=rng.randrange(4)))

    def tag():
        left, inside, right = rng.choice(
            [("{%", "set a=1", "%}"), ("{#", "c", "#}"), ("{{", 1, "}}")]
        )
        after = rng.choice(["", "", "-", "+" * (right != "}}")])
        return f"{left}{rng.choice(['', '', '-', '+'])} {inside} {after}{right}"

    for _ in range(300):
        source = "".join(space() + tag() for _ in range(4)) + space()
        expected, text = outcomes(loaded(source), JINJA.from_string(source), CHAT)
        assert text == expected, source


def test_random_expressions_give_jinja2s_value_or_its_refusal(loaded):
    rng = random.Random(1)
    # They are variables, since Jinja2 is more lenient with constants.
    chat = CHAT | {"c": [None, True, 0, 2, -3, 1.5, "", "a", []]}
    atoms = "s l w d r u r[0] (c[3],c[4]) " + " ".join(f"c[{at}]" for at in range(len(chat["c"])))
    signs = "+ - * // ~ == < >= in and or"
    endings = "[0] [-1] [1:] .n |length |list |first |string |tojson |trim |join |int |d(1) |sort"
    choices = {"atom": atoms.split(), "sign": signs.split(), "ending": endings.split()}

    def expression(depth):
        if depth == 0:
            return rng.choice(choices["atom"])
        if rng.randrange(2):
            return f"({expression(depth - 1)}){rng.choice(choices['ending'])}"
        return f"({expression(depth - 1)} {rng.choice(choices['sign'])} {expression(0)})"

    for _ in range(600):
        source = "{{ " + expression(rng.randint(1, 3)) + " }}"
        expected, text = outcomes(loaded(source), JINJA.from_string(source), chat)
        assert text == expected, source


def test_numbers_are_printed_as_python_does(loaded):
    rng = random.Random(2)
    numbers = [rng.uniform(-1, 1) * 10 ** rng.randint(-20, 20) for _ in range(500)] + [1e15, 1e-4]
    assert loaded("{{ l }}").chat([HELLO], l=numbers)[1] == json.dumps(numbers)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n{% if false %}{{ 1 | batch(2) }}{% endif %}", "line 2: the filter 'batch' is not"),
        ("{{ 1 is prime }}", "the test 'prime' is not supported"),
        ("{% include 'x' %}", "the tag 'include' is not supported"),
        ("{% for x in l recursive %}{% endfor %}", "a recursive loop is not supported"),
        ("{{ f(*l) }}", r"unpacking arguments with \* is not supported"),
        ("{% if 1 %}\n\n", "line 2: expected endif, but found the end"),
        ("{% for x in l %}{% endif %}", "'endif' is out of place"),
        ("{% break %}", "'break' is outside a loop"),
        ("{{ 1 + }}", "expected a value, but found }}"),
        ("{{ 'a }}", "a string is not closed"),
        ("{{ " + "(" * 9999, "'}}' is missing"),
        ("{{ " + "[" * 999 + "]" * 999 + " }}", "nested more than 100 deep"),
        ("{{ a" + ".b" * 9999 + " }}", "nested more than 100 deep"),
        ("{% if 1 %}" * 999, "nested more than 100 deep"),
        ("a" * (2**20 + 1), "the limit is 1048576"),
    ],
    ids=lambda text: text[:30],
)
def test_a_template_is_refused_at_load(loaded, source, message):
    with pytest.raises(RefusalError, match=f"chat_template.jinja: .*{message}"):
        loaded(source)


def repeated(statement, start, times=99999):
    loop = f"{{% for i in range({times}) %}}{{% set n.v = {statement} %}}{{% endfor %}}"
    return f"{{% set n = namespace(v={start}) %}}{loop}"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (repeated("range(99999) | length", 0), "limit of 50000000 steps"),
        (repeated("n.v + n.v", "'a'"), "limit of 67108864 bytes"),
        (repeated("n.v + [('a' * 9999) * 999]", []), "limit of 268435456 bytes"),
        (repeated("[n.v]", []), "nested more than 128 deep"),
        (repeated("n.v * 3", 1), "beyond 64 bits"),
        ("{{ [0] * 10 ** 9 }}", "limit of 2097152 items"),
        ("{{ range(10 ** 9) }}", "limit of 100000 items"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "limit of 500 levels"),
        ("\n\n{{ u.a }}", "line 3: 'u' is undefined"),
        ("{{ l.append(1) }}", "no method 'append'"),
        ("{{ '{:>3}'.format(1) }}", "the field {:>3} of format is not supported"),
    ],
    ids=lambda text: text[-40:],
)
def test_a_rendering_is_stopped(loaded, source, message):
    with pytest.raises(RefusalError, match=message):
        loaded(source).chat(**CHAT)
