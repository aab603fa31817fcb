# allot, and two teams that share a cluster.
#
#     kubectl apply -k examples/kubernetes
#     kubectl apply -f examples/kubernetes/jobs.yaml
#
# deploy/ says which image and Secret the controller needs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../deploy, teams.yaml]
configMapGenerator:
  - {name: allot-config, namespace: allot-system, behavior: replace, files: [allot.toml]}
