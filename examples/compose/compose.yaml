# A gate, and an agent in an unmodified image that can reach nothing else. See docs/guides/docker.md.
#   TIDEGATE_IMAGE=... SHOP_TOKEN=... docker compose up --wait
name: tidegate

services:
  gate:
    image: ${TIDEGATE_IMAGE:?the image that you built from the Dockerfile}
    # The API stays on this container's loopback: docker compose exec gate tidegate approvals watch --state /state
    entrypoint: [tidegate, up, --docker, --listen=0.0.0.0:8080, --file=/manifests, --state=/state, --trust-dir=/trust]
    command: [--secret-from-env=shop/token=SHOP_TOKEN]
    environment:
      SHOP_TOKEN: ${SHOP_TOKEN:?the real token, which only the gate gets}
    # Docker's socket and a new volume belong to root.
    user: "0:0"
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    volumes:
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - ${MANIFESTS:-../local/shop.yaml}:/manifests:ro
      - state:/state
      - trust:/trust
    networks:
      # A sandbox's firewall holds this address, so it must outlast the container.
      default: {ipv4_address: 172.30.99.2}
    restart: unless-stopped

  # Owns the agent's network and identity: it sets up the firewall, gives up root, and stays as the sidecar.
  sandbox:
    image: ${TIDEGATE_IMAGE}
    entrypoint: [tidegate, enter, --gate=gate]
    labels:
      tidegate.dev/sandbox: "true"
      tidegate.dev/namespace: default
      tidegate.dev/user: ada@example.com
    user: "0:0"
    cap_drop: [ALL]
    cap_add: [NET_ADMIN, SETUID, SETGID]
    security_opt: [no-new-privileges]
    volumes: [trust:/etc/tidegate:ro]
    healthcheck:
      test: [CMD, node, -e, "net.connect(61000).end()"]
      interval: 2s
      start_period: 2m

  agent:
    image: curlimages/curl:8.11.1
    entrypoint: [sleep, "86400"]
    stop_signal: SIGKILL
    network_mode: service:sandbox
    depends_on:
      sandbox: {condition: service_healthy, restart: true}
    # With NET_RAW or NET_ADMIN it could get around the firewall.
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    volumes: [trust:/etc/tidegate:ro]
    environment:
      SHOP_TOKEN: replaced_by_egress_proxy
      SSL_CERT_FILE: /etc/tidegate/bundle.crt
      CURL_CA_BUNDLE: /etc/tidegate/bundle.crt
      GIT_SSL_CAINFO: /etc/tidegate/bundle.crt
      REQUESTS_CA_BUNDLE: /etc/tidegate/bundle.crt
      NODE_EXTRA_CA_CERTS: /etc/tidegate/extra.crt
      JAVA_TOOL_OPTIONS: -Djavax.net.ssl.trustStore=/etc/tidegate/truststore.p12

networks:
  default:
    ipam:
      config: [{subnet: 172.30.99.0/24, ip_range: 172.30.99.128/25, gateway: 172.30.99.1}]

volumes:
  state:
  trust:
