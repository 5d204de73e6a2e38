# From the repository's root:
#   docker build -f deploy/Dockerfile -t agent-reach:0.2.0 .
#   docker build -f deploy/Dockerfile -t agent-reach:0.2.0-model --target with-model .

# The model's runtime needs glibc, so no Alpine.
ARG BASE=node:22-bookworm-slim

FROM ${BASE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
# The image holds what the npm package holds, with the dependencies of the lock file.
RUN npm pack && mkdir /app && tar -xzf agent-reach-*.tgz -C /app --strip-components=1 && cp package-lock.json /app
WORKDIR /app
RUN npm ci --omit=dev --ignore-scripts && chmod +x dist/src/cli/main.js

FROM ${BASE} AS runtime
# tini reaps the processes that Link's commands leave behind.
RUN apt-get update && apt-get install -y --no-install-recommends tini && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node /var/lib/reach /opt/reach-models \
  && ln -s /app/dist/src/cli/main.js /usr/local/bin/reach
COPY --from=build /app /app
# With a writable state folder, a `reach` command run inside the container finds the server and its token.
ENV NODE_ENV=production REACH_MODEL_CACHE=/var/lib/reach/models XDG_STATE_HOME=/tmp/state
USER 1000:1000
WORKDIR /var/lib/reach
EXPOSE 7400
ENTRYPOINT ["tini", "--", "reach"]
CMD ["serve", "--data=/var/lib/reach/data", "--host=::"]

# For closed networks: downloads nothing when it runs.
FROM runtime AS with-model
ARG HF_ENDPOINT
ENV REACH_MODEL_CACHE=/opt/reach-models
RUN reach model pull

FROM runtime
