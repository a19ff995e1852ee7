# Health checks for Tidegate's resources:
#   kubectl -n argocd patch configmap argocd-cm --patch-file examples/argocd/health-checks.yaml
data:
  resource.customizations.health.tidegate.dev_ExternalApp: &health |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The operator has not seen this generation yet."}
    end
    local health = {status = "Progressing"}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Stalled" and condition.status == "True" then
        return {status = "Degraded", message = condition.message}
      end
      if condition.type == "Ready" then
        health.message = condition.message
        if condition.status == "True" then
          health.status = "Healthy"
        end
      end
    end
    return health
  resource.customizations.health.tidegate.dev_MCPServer: *health
  resource.customizations.health.tidegate.dev_GatedActionPolicy: *health
  resource.customizations.health.tidegate.dev_EgressPolicy: *health
