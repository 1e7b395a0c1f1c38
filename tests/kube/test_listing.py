import asyncio

import pytest

from berth_workers.kube.collection import Collection
from berth_workers.kube.errors import ApiError
from berth_workers.kube.listing import list_cluster
from tests.kube.helpers import BY_NAME, WIDGETS, account, with_client
from tests.support.builders import node, pod, replica_set, service


def test_pages_are_one_snapshot_and_the_watch_goes_on_from_it(cluster):
    cluster.create_all(pod(f"p{n}") for n in range(7))

    async def use(kube):
        pods, pages = Collection(kube, BY_NAME["Pod"], "v1"), []
        async for page in pods.pages(size=3):
            if not pages:
                await asyncio.to_thread(cluster.delete, "Pod", "p6")
            pages.append([item.metadata.name for item in page.items])
        async for changes in pods.watch():
            if gone := [item.key for item, deleted in changes if deleted]:
                return pages, gone
        return None

    assert with_client(cluster.kubeconfig, use) == ([["p0", "p1", "p2"], ["p3", "p4", "p5"], ["p6"]], ["default/p6"])


def test_a_cluster_is_listed_whole(cluster):
    cluster.create_all([node("n1"), pod("a"), service("web", {"app": "web"}), replica_set("web", {"app": "web"})])
    listing = list_cluster(cluster.kubeconfig)
    expected = {("Node", "n1"), ("Pod", "default/a"), ("Service", "default/web"), ("ReplicaSet", "default/web")}
    assert expected <= {(each.kind, each.key) for each in listing.objects}
    assert expected <= {(each.kind, each.key) for each in listing.records()}
    assert not listing.unreadable


def test_a_kind_that_is_not_installed_is_empty(cluster):
    assert list_cluster(cluster.kubeconfig, kinds=[WIDGETS]).objects == []


def test_a_missing_permission_names_the_verb_and_the_resource(cluster):
    with pytest.raises(ApiError, match='cannot list resource "nodes"'):
        list_cluster(cluster.kubeconfig_for(account(cluster)[1]), kinds=[BY_NAME["Node"]])
