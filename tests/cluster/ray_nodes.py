"""Holds a Ray cluster on this machine: a head, and another node for each line of input.

`ray start` keeps to loopback only for a cluster of one node, so this uses Ray's own test cluster.
"""

import sys

from ray.cluster_utils import Cluster

cluster = Cluster()


def add_node(**role):
    sizes = {"num_cpus": 1, "memory": 2**32, "object_store_memory": 2**28}
    node = cluster.add_node(node_ip_address="127.0.0.1", include_dashboard=False, **sizes, **role)
    print("raylet", node.all_processes["raylet"][0].process.pid, flush=True)


add_node(gcs_server_port=int(sys.argv[1]), dashboard_agent_listen_port=0)
for _ in sys.stdin:
    add_node(num_gpus=1)
