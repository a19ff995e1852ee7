# A shop inside the cluster, so that the tenant of cluster/team-a.yaml can be tried without a service of your own.
apiVersion: v1
kind: Pod
metadata:
  name: shop
  namespace: team-a
  labels: {app: shop}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: shop
      image: node:24-bookworm-slim
      command:
        - node
        - -e
        - |
          http.createServer(({ method, url, headers }, response) => {
            const signedIn = headers.authorization === "Bearer example-shop-token";
            response.writeHead(signedIn ? 200 : 401).end(`${JSON.stringify({ method, url, signedIn })}\n`);
          }).listen(8080);
      readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: shop, namespace: team-a}
spec:
  selector: {app: shop}
  ports: [{port: 80, targetPort: 8080}]
---
# Addresses inside the cluster are refused until an EgressPolicy names them.
apiVersion: tidegate.dev/v1alpha1
kind: EgressPolicy
metadata: {name: team-a}
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: team-a}
  allow: [{preset: apps}, {preset: packages}, {host: "*", policy: ASK}]
  internal: [{host: shop.team-a.svc, port: 80}]
