"""Schemas in the shapes that Pydantic, Zod and people write."""


def record(optional=(), **properties):
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required}


def text(**keywords):
    return {"type": "string", "maxLength": 6, **keywords}


def few(items, **keywords):
    return {"type": "array", "items": items, "maxItems": 3, **keywords}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


FORMATS = ("date", "time", "date-time", "duration", "uuid", "ipv4", "ipv6", "email")

SCHEMAS = {
    "record": record(
        ["nick", "tall"],
        nick={"anyOf": [text(minLength=2), {"type": "null"}], "default": None, "title": "Nick"},
        age={"type": "integer", "minimum": -3, "exclusiveMaximum": 131},
        tall={"type": "boolean"},
        **{'né "x"': {"enum": ["é", "😀", 1.5, None, {"a": [1]}]}},
    )
    | {"additionalProperties": False},
    "numbers": {
        "type": "array",
        "prefixItems": [
            {"type": "number", "exclusiveMinimum": 0, "maximum": 0.3},
            {"type": "number", "minimum": -1e6, "exclusiveMaximum": -999.99},
            {"type": ["integer", "null"], "minimum": 2**53 + 1, "maximum": 2**53 + 2},
            {"type": "number"},
        ],
        "items": False,
        "minItems": 4,
    },
    "tree": ref("Tree")
    | {"$defs": {"Tree": record(["kids"], leaf={"const": 7}, kids=few(ref("Tree"), maxItems=1))}},
    "tagged": {
        "$defs": {
            "Cat": record(kind={"const": "cat", "type": "string"}, lives={"enum": [1, 9]}),
            "Dog": record(kind={"enum": ["dog", "pup"]}, tricks=few(text(), minItems=1)),
        },
        "oneOf": [ref("Cat"), ref("Dog")],
        "discriminator": {"propertyName": "kind"},
    },
    "patterns": record(
        code={"type": "string", "pattern": r"^(?:[A-F]{2}|x\d+?)-[^a-z\s]{1,2}$", "maxLength": 7},
        found=text(pattern=r'a"\\|^b|é$'),
    ),
    "formats": few({"anyOf": [{"type": "string", "format": name} for name in FORMATS]}, minItems=1),
    "joined": {
        "allOf": [ref("Pair"), {"required": ["b"]}],
        "anyOf": [{"required": ["a"]}, {"type": "object"}],
        "$defs": {"Pair": record(["a", "b"], a={"type": "null"}, b=text(maxLength=0))},
    },
}
