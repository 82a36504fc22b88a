# docs/configuration.md lists the keys. Add a credential to the Secret, and give it here as {env: NAME}.
receivers:
#  - {name: team-chat, type: slack, url: {env: SLACK_WEBHOOK_URL}}
