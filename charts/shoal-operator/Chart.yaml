apiVersion: v2
name: shoal-operator
description: Runs Shoal search clusters on Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
