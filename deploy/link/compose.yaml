# Link as a container beside an agent that answers on port 9200. They share a network, and so a loopback address.
# Set REACH_URL, REACH_TOKEN (which may provide 'report.*') and a random REACH_LINK_TOKEN, then run docker compose up --build.
name: report-agent

services:
  # Holds the shared network, so that either of the others can restart alone. Publish the agent's ports here.
  network:
    build: { context: ../.., dockerfile: deploy/Dockerfile }
    entrypoint: [tini, --, sleep, infinity]
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped

  agent:
    image: report-agent:1.0.0 # yours
    environment:
      # For the outbox, at http://127.0.0.1:7401.
      REACH_LINK_TOKEN: ${REACH_LINK_TOKEN:?set it to a random secret}
    network_mode: service:network
    # So it starts after Link and stops before it, and the outbox is there for its whole life.
    depends_on:
      link: { condition: service_healthy }

  link:
    build: { context: ../.., dockerfile: deploy/Dockerfile }
    command:
      - link
      - --config=/etc/link/link.yaml
      - --data=/var/lib/reach/link
      - --forward=http://127.0.0.1:9200/
    environment:
      REACH_URL: ${REACH_URL:?set it to the address of Reach}
      REACH_TOKEN: ${REACH_TOKEN:?set it to the token of the agent}
      REACH_LINK_TOKEN: ${REACH_LINK_TOKEN:?set it to a random secret}
    network_mode: service:network
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:7401/healthz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
      interval: 5s
      start_period: 1m
    volumes:
      # The folder, since a mounted file would not show an editor's save.
      - .:/etc/link:ro
      # The inbox and the outbox: without this, a restart could repeat a call or lose a dispatch.
      - link:/var/lib/reach
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 60s

volumes: { link: {} }
