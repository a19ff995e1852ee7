apiVersion: v2
name: tidegate
description: An egress gate that lets AI agents in sandboxes use real accounts without holding the credentials
type: application
version: 0.1.0
appVersion: 0.1.0
# The operator reads ServiceCIDRs, which are stable from 1.33.
kubeVersion: ">=1.33.0-0"
