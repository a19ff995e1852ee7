ARG BASE=node:24-bookworm-slim

FROM $BASE AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts
# COPY keeps a checkout's modes, and under a strict umask only root could read these.
RUN chmod -R a+rX package.json LICENSE charts

FROM $BASE
# For `tidegate init`, which sets up a sandbox's firewall.
RUN apt-get update && apt-get install -y --no-install-recommends nftables && rm -rf /var/lib/apt/lists/*
COPY --from=build /app/package.json /app/LICENSE /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/charts/tidegate/crds /app/charts/tidegate/crds
COPY --from=build /app/dist /app/dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/tidegate
ENV NODE_ENV=production
USER 65532:65532
ENTRYPOINT ["tidegate"]
