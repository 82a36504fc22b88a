# The configuration of the agentvitals that docker compose runs. docs/configuration.md lists the keys.
# After a change: docker compose exec agentvitals sh -c 'kill -HUP 1'
