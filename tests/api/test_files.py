import io
import json
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from berth.api.manifests import json_text, limits, manifests_of, read_documents, read_manifests, yaml_text
from berth.errors import InputError
from tests.api.workloads import workload
from tests.support.builders import listing, node, pod, thing

OBJECTS = [node("n1"), pod("a", "1"), pod("b", "2")]
YAML = yaml.safe_dump_all(OBJECTS)
JSON = json.dumps(listing(OBJECTS), indent=4, sort_keys=True)
_LOG_EDGE = "==== {} logs for container c of pod default/a ====\n"
LOG = _LOG_EDGE.format("START") + '{"kind\n---\n\t: \n' + _LOG_EDGE.format("END")


def typed_list(kind, **more):
    items = [
        {k: v for k, v in each.items() if k not in ("kind", "apiVersion")} for each in OBJECTS if each["kind"] == kind
    ]
    return json.dumps({"kind": f"{kind}List", "apiVersion": "v1", "items": items}, **more) + "\n"


@pytest.fixture(params=["whole", "streamed"])
def save(request, tmp_path, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(json_text, "_SMALL", 0)

    def write(content, name="input.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def contents(*paths):
    return [each.content for each in read_documents(paths)]


FORMS = {
    "YAML": YAML,
    "JSON List": JSON,
    "YAML List": yaml.safe_dump(listing(OBJECTS)),
    "nested Lists": json.dumps(listing([listing(OBJECTS[:1]), listing([]), *OBJECTS[1:]])),
    "a bare array": json.dumps(OBJECTS),
    "JSON lines": "\n".join(map(json.dumps, OBJECTS)),
    "JSON between dashes": "\n---\n".join(map(json.dumps, OBJECTS)),
    "JSON, then YAML": f"{json.dumps(OBJECTS[0])}\n---\n{yaml.safe_dump_all(OBJECTS[1:])}",
    "flow style": yaml.safe_dump_all(OBJECTS, default_flow_style=True),
    "typed lists": typed_list("Node") + typed_list("Pod"),
    "typed lists that name their kind last": typed_list("Node", sort_keys=True) + typed_list("Pod", sort_keys=True),
    "empty lists": '{"kind": "PodList", "items": null}{"kind": "ReplicaSetList"}{}' + JSON,
    "cluster-info dump": typed_list("Node") + LOG + typed_list("Pod") + LOG + LOG[:70],
    "helm": f"---\n# Source: a\n---\n{YAML}\n---\n\n---\n{{}}\n...\n",
    "CRLF": YAML.replace("\n", "\r\n"),
    "YAML with a BOM": YAML.encode("utf-8-sig"),
    "JSON with a BOM": JSON.encode("utf-8-sig"),
    "PowerShell's YAML": YAML.replace("\n", "\r\n").encode("utf-16"),
    "PowerShell's JSON": JSON.encode("utf-16"),
    "a comment in Latin-1": f"# caf\xe9\n{YAML}".encode("latin-1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_same_objects(save, form):
    assert contents(save(FORMS[form])) == OBJECTS


def test_what_only_looks_like_a_list_or_a_log_is_left_whole(save):
    odd = [
        {"kind": "Menu", "items": ["tea"]},
        {"kind": "AllowList", "spec": {}},
        {"kind": "Note", "text": LOG.splitlines()[0]},
    ]
    text = (
        yaml.safe_dump_all(odd[:2], sort_keys=False)
        + f"---\nkind: Note\ntext: |-\n  {LOG.splitlines()[0]}\n---\n{YAML}"
    )
    assert contents(save(text)) == [*odd, *OBJECTS]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(YAML.encode("utf-16"))))
    assert contents("-") == OBJECTS


def test_a_folder_is_read_in_order_without_its_other_files(save, tmp_path):
    save(json.dumps(OBJECTS[2]), "sub/c.JSON")
    save(yaml.safe_dump(OBJECTS[1]), "b.yml")
    save(yaml.safe_dump(OBJECTS[0]), "a.yaml")
    save("replicas: 3", "values.yaml")
    save("", "empty.yaml")
    for name in ("logs.txt", ".git/x.yaml", "._a.yaml"):
        save("}{", name)
    assert contents(tmp_path) == OBJECTS


def test_scalars_mean_what_they_do_to_kubectl(save):
    text = "kind: X\na: [2024-01-01, 12:30, =, 1e3, 010, 0x10, 1_000, .5, yes, Off, ~, '1', !!str 2]\n8080: x\non: y"
    values = ["2024-01-01", "12:30", "=", "1e3", 8, 16, 1000, 0.5, True, False, None, "1", "2"]
    assert contents(save(text)) == [{"kind": "X", "a": values, "8080": "x", "on": "y"}]


def test_anchors_and_merges(save):
    text = "kind: X\na: &a {x: 1, y: &n 2}\nb: {x: 0, <<: [*a, {z: *n}]}\nc: {<<: *a, y: 3}"
    assert contents(save(text)) == [yaml.safe_load(text)]


_WORDS = st.text("abc :#-'\"\n", max_size=6)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-999, 999) | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=3),
)


@given(st.lists(_VALUES, max_size=3), st.booleans())
def test_the_yaml_builder_reads_back_what_pyyaml_writes(values, flow):
    assert [value for _, value in yaml_text.parts(yaml.safe_dump_all(values, default_flow_style=flow))] == values


BOMB = "kind: X\na0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
REFUSALS = {
    "": "input.yaml: holds no documents",
    "kind: Pod\n\tspec: {}": "line 2, column 1: not valid YAML: .* has a tab",
    "kind: Pod\nspec:\n  a: {{ .Values.a }}": "line 3: .*helm template",
    "kind: Pod\nspec: {}\nkind: Node": "line 3: a second `kind` .* `---` missing",
    '{"kind": "Pod",\n "spec": }': "line 2, column 10: not valid JSON",
    JSON[:-200]: "not valid JSON",
    "hello": "document 1: is not a Kubernetes object",
    '{"kind": "List", "items": [{"a": 1}]}': "document 1, item 1: is not a Kubernetes object",
    "\x00\x01\x02binary\x00": "input.yaml",
    BOMB: "aliases expand to more than 1,000,000 values",
    "a: &a [*a]": "names no finished anchor",
    "a: " + "[" * 100_000: "nested more than 200 levels|maximum nesting depth",
    "a:\n" + "- " * 201: "nested more than 200 levels",
    '{"a":' * 100_000: "nested more than 200 levels",
}


@pytest.mark.parametrize(("text", "message"), REFUSALS.items(), ids=range(len(REFUSALS)))
def test_a_bad_file_gets_one_line_that_names_the_cause(save, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        contents(save(text))
    assert "\n" not in str(refusal.value)


def test_a_missing_file_an_empty_folder_and_a_file_too_large(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"nowhere\.yaml: No such file"):
        contents(tmp_path / "nowhere.yaml")
    with pytest.raises(InputError, match=r"holds no \.yaml"):
        contents(tmp_path)
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than 4 GiB"):
        contents(tmp_path)


def test_an_error_names_the_file_document_object_and_field(save):
    path = save(yaml.safe_dump_all([node("n1"), listing([pod("a"), pod("b", "lots", namespace="shop")])]))
    with pytest.raises(InputError) as refusal:
        read_manifests([path])
    assert str(refusal.value) == (
        f"{path}, document 2, item 2 (Pod shop/b): spec.containers[0].resources.requests.cpu: "
        "'lots' is not a quantity of zero or more, such as 250m, 2 or 1.5Gi"
    )


@pytest.mark.parametrize(
    ("obj", "message"),
    [
        (pod("a", labels={"version": 1}), r"metadata.labels.version: should be text \(in quotes\), not 1"),
        (pod("a", tolerations={"key": "x"}), "spec.tolerations: should be a list, not a mapping"),
        (pod("a", nodeName=7), "spec.nodeName: should be text"),
        (pod("a", namespace="a{b"), "metadata.namespace: may hold only"),
        (pod("a "), "metadata.name: has a space"),
        (pod(None), "metadata.name: is required"),
        (thing("v1", " Node ", "a"), "kind: ' Node ' should be only ASCII letters"),
        (thing("v1", "Pod", "a"), "spec: is required"),
        (thing("apps/v1", "Deployment", "a", spec={}), "spec.template: is required"),
    ],
)
def test_a_wrong_value_is_named(obj, message):
    with pytest.raises(InputError, match=message):
        manifests_of([obj])


def test_a_null_is_a_field_left_out():
    nulls = pod("a", metadata={"labels": None, "creationTimestamp": None}, tolerations=[None], affinity=None)
    nulls["spec"] |= {"nodeName": None, "nodeSelector": None, "volumes": None}
    nulls["spec"]["containers"][0]["resources"] = {"requests": {"cpu": None}, "limits": None}
    assert manifests_of([nulls | {"status": None}]).objects == manifests_of([pod("a")]).objects


def test_kinds_are_told_apart_by_group():
    others = [thing("serving.knative.dev/v1", "Service", "web", spec={"selector": 1}), thing("v1", "ConfigMap", "a")]
    assert manifests_of(others).objects == []


def test_pods_with_a_generated_name_are_distinct():
    twins = [pod(None, metadata={"generateName": "run-"})] * 2
    assert [obj.key for obj in manifests_of(twins).objects] == ["default/run-00001", "default/run-00002", "default"]


def test_the_callers_mappings_are_not_changed():
    objects = [pod("a", node="n1", namespace=None), thing("v1", "Node", "n1", "stray")]
    before = json.dumps(objects)
    assert [obj.key for obj in manifests_of(objects).objects] == ["default/a", "n1", "default"]
    assert json.dumps(objects) == before


def _places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from _places(value[step], (*path, step))


@pytest.mark.parametrize("junk", [None, 7, "x", [], [7], {"a": [None]}, True])
def test_junk_in_any_field_is_read_or_refused_but_never_a_crash(junk):
    volume = {"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}
    status = {"conditions": [{"type": "Ready"}]}
    samples = [pod("a", "1", node="n1", volumes=[volume], status=status), node("n1")]
    samples += [workload(kind, "w", 1, pod_spec={"volumes": [volume]}) for kind in ("ReplicationController", "CronJob")]
    refused = 0
    for sample in samples:
        for *path, last in filter(None, _places(sample)):
            spoilt = holder = json.loads(json.dumps(sample))
            for step in path:
                holder = holder[step]
            holder[last] = junk
            try:
                manifests_of([spoilt])
            except InputError:
                refused += 1
    assert refused


@pytest.mark.parametrize("kind", ["LIST", "list", "Nodelist"])
def test_a_list_keeps_its_items_whatever_the_case_of_its_kind(save, kind):
    assert contents(save(yaml.safe_dump({"apiVersion": "v1", "kind": kind, "items": OBJECTS}))) == OBJECTS
