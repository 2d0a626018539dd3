"""Installs the operator and a cluster, and puts them through the tests under load. `run` starts this."""

import argparse
import contextlib
import time

import faults
import history
import images
import monitoring
import planned
import security
from cluster import DEMO, Demo, install_operator, pods
from kube import NAMESPACE, OPERATOR_NAMESPACE, Failed, await_reason, helm, kubectl

QUICK = [
    planned.bad_specs_are_refused,
    planned.declared_indices_follow_their_specs,
    security.users_and_roles_follow_their_specs,
    planned.scale_out_and_in,
    monitoring.every_dashboard_query_has_data,
    planned.rolling_upgrade_across_an_operator_restart,
    planned.bad_image_and_its_rollback,
    faults.deleted_pod,
    faults.lost_volume,
    faults.crashed_node,
]
ON_DEMAND = [
    planned.bad_setting_and_its_rollback,
    planned.new_operator_restarts_nothing,
    planned.pause_holds_changes_back,
    planned.pool_comes_and_goes,
    planned.zones_become_awareness,
    planned.node_is_drained,
    planned.external_etcd_is_used,
    security.a_certificate_changes_with_no_restart,
    security.the_authority_is_replaced,
    security.provided_secrets_are_used,
    security.security_can_be_left_off,
    history.a_backup_fills_a_new_cluster,
    faults.lost_volume_of_etcd,
    faults.all_pods_deleted_at_once,
    faults.deleted_cluster_keeps_its_volumes,
    faults.lost_etcd_is_rebuilt,
    planned.volumes_are_asked_to_grow,
]


def main() -> None:
    by_name = {test.__name__: test for test in QUICK + ON_DEMAND}
    parser = argparse.ArgumentParser()
    parser.add_argument("--all", action="store_true", help="run the tests that are on demand too")
    parser.add_argument("names", nargs="*", type=lambda name: by_name[name], help=", ".join(by_name))
    arguments = parser.parse_args()
    tests = arguments.names or (QUICK + ON_DEMAND if arguments.all else QUICK)

    with contextlib.ExitStack() as stack:
        images.load_all()
        for namespace in (NAMESPACE, OPERATOR_NAMESPACE):
            kubectl("create", "namespace", namespace)
            stack.callback(kubectl, "delete", "namespace", namespace, "--wait=false")
            kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
        kubectl("apply", "--server-side", "--force-conflicts", "--filename", "crds")
        stack.callback(helm, "uninstall", "shoal-operator", "--ignore-not-found")
        stack.push(lambda failed, *_: describe() if failed else None)
        install_operator()
        began = time.monotonic()
        kubectl("apply", "--filename", "deploy/examples/minimal.yaml")
        await_reason(DEMO, "Ready")
        print(f"from kubectl apply to Ready: {time.monotonic() - began:.0f} s")
        demo = Demo()
        stack.callback(demo.stop)
        for test in tests:
            print(f"{time.strftime('%T')} {test.__name__}")
            with demo.checked(may_fail_requests=test.__module__ == faults.__name__):
                test(demo)
    print(f"{time.strftime('%T')} all are done\nkubernetes: {len(tests)} passed, 0 failed")


def describe() -> None:
    with contextlib.suppress(Failed):
        print(kubectl("logs", "deployment/shoal-operator", "--tail=40", namespace=OPERATOR_NAMESPACE))
    print(kubectl("get", "shoal,pods,pvc,pdb", "--output=wide"))
    for name in pods():
        with contextlib.suppress(Failed):
            print(kubectl("logs", name, "--all-containers", "--prefix", "--tail=10"))


if __name__ == "__main__":
    main()
