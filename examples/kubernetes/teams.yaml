# A namespace's role is its name, unless a label or the config says otherwise.
apiVersion: v1
kind: Namespace
metadata:
  name: research
  labels: {allot.dev/managed: "true"}
---
apiVersion: v1
kind: Namespace
metadata:
  name: reports
  labels: {allot.dev/managed: "true", allot.dev/role: analytics}
