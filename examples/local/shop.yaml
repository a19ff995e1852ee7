# A REST API. The gate adds the token from the Secret "shop"; the agent holds only a placeholder.
# Supply the Secret with: --secret-from-env shop/token=SHOP_TOKEN
apiVersion: tidegate.dev/v1alpha1
kind: ExternalApp
metadata:
  name: shop
spec:
  displayName: Shop
  urls: ["https://api.shop.test/v1/*"]
  credentials:
    secretRef: {name: shop}
  auth:
    headers:
      Authorization: "Bearer {token}"
  env: [SHOP_TOKEN]
  # While this policy is missing, every request to the app is denied.
  requiredPolicies: [shop]
  actions:
    - id: orders.read
      description: Read an order
      match:
        - {methods: [GET], path: "/v1/orders/{id}"}
    - id: orders.refund
      description: Refund an order
      match:
        - {methods: [POST], path: "/v1/orders/{id}/refund"}
    - id: orders.delete
      description: Delete an order
      match:
        - {methods: [DELETE], path: "/v1/orders/{id}"}
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata:
  name: shop
spec:
  targetRef: {kind: ExternalApp, name: shop}
  # The first rule that matches wins.
  rules:
    - {action: orders.read, policy: ALWAYS}
    - {action: orders.refund, policy: ALWAYS, when: "body.amount <= 20"}
    - {action: orders.refund, policy: ASK}
    - {action: "*", policy: DENY}
