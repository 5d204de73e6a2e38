apiVersion: v2
name: agent-reach
description: The layer through which AI agents find and call each other and their tools
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
