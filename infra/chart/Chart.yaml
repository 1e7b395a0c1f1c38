apiVersion: v2
name: berth
description: A Kubernetes scheduler that decides as kube-scheduler does, several times faster
version: 0.2.1
appVersion: 0.2.1
