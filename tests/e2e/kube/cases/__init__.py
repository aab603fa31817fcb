"""What `allot kube` must do on a real control plane."""
