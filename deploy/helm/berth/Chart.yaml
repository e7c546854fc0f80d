apiVersion: v2
name: berth
description: A multi-tenant self-service portal for GPU capacity
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
