"""Who gets in, and changing the credentials while clients go on."""

import base64
import json
import socket
import ssl
from typing import Any

from cluster import DEMO, Demo, Gateway, changed_since, pods, secret, uids
from kube import OPERATOR_NAMESPACE, apply, await_reason, eventually, get, kubectl, patch

ONE = {"replicas": 1}
SMALL = {"etcd": ONE, "data": ONE, "masters": ONE, "coordinators": ONE, "volumeRetention": "Delete"}


def users_and_roles_follow_their_specs(demo: Demo) -> None:
    def status(line: str, password: str) -> int:
        return demo.send(line, {}, f"shipper:{password}")[0]

    assert demo.send("GET /", login="admin:admin")[0] == 401
    assert _is_served(demo, "demo-http.shoal-test.svc", secret("demo-http-tls", "ca.crt"))
    kubectl("apply", "--filename", "deploy/examples/access.yaml")
    await_reason("searchuser/shipper", "Ready")
    first, second = secret("shipper-password", "password"), "another long password"
    assert [status("POST /logs-2/_doc", first), status("POST /ledger/_doc", first)] == [201, 403]

    demo.call("PUT /_plugins/_security/api/internalusers/shipper", {"opendistro_security_roles": ["all_access"]})
    eventually("the user is put back", lambda: status("POST /ledger/_search", first) == 403)
    _set_secret("shipper-password", {"password": second})
    # Asking with the old one until it fails counts as one failed login only.
    eventually("the old password ends", lambda: status("POST /logs-2/_doc", first) == 401)
    assert status("POST /logs-2/_doc", second) == 201

    shown = json.dumps(get("shoal,events.events.k8s.io,pods,statefulsets,configmaps"))
    shown += kubectl("logs", "deployment/shoal-operator", namespace=OPERATOR_NAMESPACE)
    shown += "".join(kubectl("logs", pod) for pod in pods("coordinator"))
    assert not [it for it in (first, second, secret("demo-admin", "password"), "PRIVATE KEY") if it in shown]
    kubectl("delete", "--filename", "deploy/examples/access.yaml")
    assert status("POST /logs-2/_doc", second) == 401
    demo.call("DELETE /logs-2")

    patch(DEMO, {"security": {"networkPolicy": {}}})
    eventually("there is a policy", lambda: get("networkpolicies")["items"])
    patch(DEMO, {"security": {"networkPolicy": None}})
    eventually("it is gone", lambda: not get("networkpolicies")["items"])


def a_certificate_changes_with_no_restart(demo: Demo) -> None:
    before, authorities = uids(), secret("demo-http-tls", "ca.crt")
    assert not _is_served(demo, "search.example.com", authorities)
    patch(DEMO, {"security": {"httpNames": ["search.example.com"]}})
    eventually("it is served", lambda: _is_served(demo, "search.example.com", authorities))
    assert not changed_since(before)


def the_authority_is_replaced(demo: Demo) -> None:
    def authorities() -> str:
        return secret("demo-http-tls", "ca.crt")

    old, before = authorities(), uids()
    kubectl("delete", "secret/demo-ca")
    eventually("both are trusted", lambda: authorities().count("BEGIN") == 2)
    assert demo.tls
    demo.tls.load_verify_locations(cadata=authorities())
    eventually("every pod trusts them", lambda: changed_since(before) == before.keys())
    await_reason(DEMO, "Ready")
    assert _is_served(demo, "demo-http", old)

    patch(DEMO, {"security": {"overlapHours": 0}})
    eventually("the old one is dropped", lambda: old not in authorities())
    before = uids()
    eventually("the last restarts begin", lambda: changed_since(before))
    await_reason(DEMO, "Ready")
    assert _is_served(demo, "demo-http", authorities()) and not _is_served(demo, "demo-http", old)
    patch(DEMO, {"security": {"overlapHours": None}})


def provided_secrets_are_used(_: Demo) -> None:
    """The certificate is one that `demo` has been issued, and is put where cert-manager would put its own."""
    patch(DEMO, {"security": {"httpNames": ["own-http.shoal-test.svc"]}})
    eventually("it is issued", lambda: "own-http" in json.dumps(get("secret/demo-http-tls")["metadata"]))
    _set_secret("own-http-tls", {key: secret("demo-http-tls", key) for key in ("tls.crt", "tls.key", "ca.crt")})
    _set_secret("own-admin", {"password": "the first password"})
    given = get("secret/own-http-tls")
    apply("SearchCluster", "own", SMALL | {"security": {"httpCertificate": "Provided"}})
    await_reason("searchcluster/own", "Ready")
    own = Gateway("own")
    assert own.login == "admin:the first password" and get("secret/own-http-tls") == given

    _set_secret("own-admin", {"password": "the second password"})
    eventually("the old password ends", lambda: own.send("GET /")[0] == 401)
    assert own.send("GET /", login="admin:the second password")[0] == 200
    await_reason("searchcluster/own", "Ready")
    kubectl("delete", "searchcluster/own", "secret/own-http-tls", "secret/own-admin")
    eventually("its own Secrets go", lambda: not get("secrets", "--selector=shoal.dev/cluster=own")["items"])


def security_can_be_left_off(_: Demo) -> None:
    apply("SearchCluster", "open", SMALL | {"security": {"enabled": False}})
    await_reason("searchcluster/open", "Ready")
    Gateway("open").call("PUT /anybody")
    assert not get("secrets", "--selector=shoal.dev/cluster=open")["items"]
    kubectl("delete", "searchcluster/open")


def _set_secret(name: str, texts: dict[str, str]) -> None:
    data = {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()}
    manifest: dict[str, Any] = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data}
    kubectl("apply", "--server-side", "--force-conflicts", "--filename", "-", given=json.dumps(manifest))


def _is_served(gateway: Gateway, name: str, authorities: str) -> bool:
    context = ssl.create_default_context(cadata=authorities)
    try:
        with socket.create_connection(gateway.address, 30) as plain, context.wrap_socket(plain, server_hostname=name):
            return True
    except ssl.SSLCertVerificationError:
        return False
