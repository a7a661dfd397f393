#!/usr/bin/env bash
# hosts.sh COUNT WORD...: runs `mpirun WORD...` with a rank on each of COUNT hosts. The hosts are network namespaces on
# a bridge of their own, with no route to anywhere else, and all of them end with this script.
set -euo pipefail

case $1 in
--enter) # in place of ssh
    exec nsenter --target "$(<"$HOSTS_FOLDER/$2")" --net --uts sh -c "${*:3}" ;;
--inside) shift ;;
*) exec unshare --map-root-user --net --uts --pid --fork --kill-child --mount-proc "$0" --inside "$@" ;;
esac

PATH=$PATH:/usr/sbin:/sbin
export HOSTS_FOLDER=$PWD/hosts
mkdir -p "$HOSTS_FOLDER"
ip link set lo up
ip link add switch type bridge
ip address add 10.77.0.1/24 dev switch
ip link set switch up
hostname host1
hosts=10.77.0.1

for ((host = 2; host <= $1; host++)); do
    unshare --net --uts sleep infinity &
    holder=$!
    while [[ $(readlink /proc/$holder/ns/net) == "$(readlink /proc/$$/ns/net)" ]]; do sleep 0.01; done
    ip link add "port$host" type veth peer name eth0 netns $holder
    ip link set "port$host" master switch up
    nsenter --target $holder --net --uts sh -ec "
        hostname host$host
        ip link set lo up
        ip address add 10.77.0.$host/24 dev eth0
        ip link set eth0 up"
    echo $holder >"$HOSTS_FOLDER/10.77.0.$host"
    hosts+=,10.77.0.$host
done

mpirun --allow-run-as-root --bind-to none --host "$hosts" -n "$1" --mca plm_rsh_agent "$0 --enter" \
    --mca plm_rsh_no_tree_spawn 1 --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include 10.77.0.0/24 \
    --mca oob_tcp_if_include 10.77.0.0/24 --mca rtc ^hwloc "${@:2}"
