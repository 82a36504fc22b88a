openapi: 3.0.3
info:
  title: agentvitals
  version: '1'
  description: >-
    Takes in an API's request logs, and tells which of the AI agents that call it are heading for an incident.
    A service without tokens listens only on loopback, and needs none. The scope admin includes read and ingest.
    Agent ids may hold any printable text, so they travel in the query. Replies may gain fields.
  license: {name: Apache-2.0}
servers:
  - {url: ., description: Wherever this document was served from.}
security: [{bearer: []}, {basic: []}, {}]
tags:
  - {name: Ingest, description: The ways in for logs.}
  - {name: Numbers, description: 'Agents, their numbers, and the requests behind them.'}
  - {name: Alerts, description: 'Alerts, their delivery, silences and pinned phases.'}
  - {name: Brake, description: 'Verdicts for gateways, holds and budgets.'}
  - {name: Reports, description: The weekly report.}
  - {name: Operations, description: 'Probes, metrics and backups.'}

paths:
  /v1/requests:
    post:
      operationId: postRequests
      tags: [Ingest]
      summary: Store a log
      description: >-
        The body holds native records or a gateway's JSON log, as one object, an array or one object a line. The format is recognised whatever the
        Content-Type. 200 means on disk. A bad line costs only itself, and after any other status nothing was stored. Needs the scope ingest.
      parameters:
        - {$ref: '#/components/parameters/IngestService'}
        - {$ref: '#/components/parameters/XService'}
        - {$ref: '#/components/parameters/XAgentID'}
        - {$ref: '#/components/parameters/IdempotencyKey'}
        - {$ref: '#/components/parameters/ContentEncoding'}
        - {name: X-Identify-By, in: header, schema: {type: string}, description: 'What tells agents apart in this log, in place of the service''s identify_by: a list of agent-id, user-agent, principal and address.'}
        - {name: X-First-Line, in: header, schema: {type: integer, minimum: 1, default: 1}, description: 'The line of the log at which this body starts, when a log is sent in parts under one Idempotency-Key.'}
        - {name: X-May-Overlap, in: header, schema: {type: boolean}, description: 'With an Idempotency-Key: the log is a file that may hold a piece of one that was sent before, which then counts once.'}
        - {name: X-Log-Head, in: header, schema: {type: string}, description: 'With an Idempotency-Key: a digest of the first line of the log. `agentvitals send` gives this and the next two.'}
        - {name: X-Line-Keys, in: header, schema: {type: string}, description: 'Keys that replace the Idempotency-Key for some lines, as "1=a,2=b".'}
        - {name: X-Repeats, in: header, schema: {type: string}, description: 'For some lines, how many equal ones earlier parts of the log held, as "17=3".'}
      requestBody:
        required: true
        content:
          application/json: {schema: {anyOf: [{$ref: '#/components/schemas/Record'}, {type: array, items: {$ref: '#/components/schemas/Record'}}]}}
          application/x-ndjson: {schema: {type: string, format: binary}}
      responses:
        '200':
          description: "What became of each entry. A gateway's lines get this even if all are rejected."
          content:
            application/json: {schema: {$ref: '#/components/schemas/IngestResult'}}
        '400':
          description: 'no_usable_records, unreadable_body or invalid_parameter.'
          content:
            application/json: {schema: {$ref: '#/components/schemas/IngestRefusal'}}
        '408':
          description: body_timeout.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        '413':
          description: body_too_large. The limit is 32 MiB after decompression by default.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        '415':
          description: unsupported_encoding.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        '429':
          description: overloaded. Send it again after Retry-After.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        '503':
          description: 'storage_unavailable, spool_full or disk_full. Send it again after Retry-After.'
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        default: {$ref: '#/components/responses/Error'}
    head:
      operationId: checkIngest
      tags: [Ingest]
      summary: Check that a shipper's token is good
      description: Needs the scope ingest.
      responses:
        '200':
          description: It is.
        default: {$ref: '#/components/responses/Error'}
    get:
      operationId: listRequests
      tags: [Numbers]
      summary: List the requests behind a number
      description: Needs the scope read.
      parameters:
        - {$ref: '#/components/parameters/Service'}
        - {$ref: '#/components/parameters/Agent'}
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/To'}
        - {$ref: '#/components/parameters/Only'}
        - {$ref: '#/components/parameters/Operation'}
        - {$ref: '#/components/parameters/Target'}
        - {$ref: '#/components/parameters/Outcome'}
        - {$ref: '#/components/parameters/HTTPStatus'}
        - {$ref: '#/components/parameters/Principal'}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}, description: How many a page holds.}
        - {$ref: '#/components/parameters/Cursor'}
      responses:
        '200':
          description: A page of requests.
          content:
            application/json: {schema: {$ref: '#/components/schemas/RequestsPage'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/requests/export:
    get:
      operationId: exportRequests
      tags: [Numbers]
      summary: Download any number of requests as one file
      description: 'Newest first. If it fails midway the connection is cut, so a file that arrives whole is complete. Needs the scope read.'
      parameters:
        - {$ref: '#/components/parameters/Service'}
        - {$ref: '#/components/parameters/Agent'}
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/To'}
        - {$ref: '#/components/parameters/Only'}
        - {$ref: '#/components/parameters/Operation'}
        - {$ref: '#/components/parameters/Target'}
        - {$ref: '#/components/parameters/Outcome'}
        - {$ref: '#/components/parameters/HTTPStatus'}
        - {$ref: '#/components/parameters/Principal'}
        - {name: format, in: query, schema: {type: string, enum: [csv, json], default: csv}, description: The file's format.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1}, description: At most this many. By default all.}
      responses:
        '200':
          description: The file.
          content:
            text/csv: {schema: {type: string}}
            application/json: {schema: {$ref: '#/components/schemas/RequestsPage'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/traces:
    post:
      operationId: postTraces
      tags: [Ingest]
      summary: Store OTLP server spans
      description: OTLP/HTTP. The reply is in the encoding of the request. Needs the scope ingest.
      parameters:
        - {$ref: '#/components/parameters/IngestService'}
        - {$ref: '#/components/parameters/XService'}
        - {$ref: '#/components/parameters/XAgentID'}
        - {$ref: '#/components/parameters/IdempotencyKey'}
        - {$ref: '#/components/parameters/ContentEncoding'}
      requestBody:
        required: true
        content:
          application/json: {schema: {type: object}}
          application/x-protobuf: {schema: {type: string, format: binary}}
      responses:
        '200':
          description: 'It is on disk, but for what partialSuccess names.'
          content:
            application/json: {schema: {$ref: '#/components/schemas/OTLPReply'}}
            application/x-protobuf: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/OTLPError'}

  /v1/logs:
    post:
      operationId: postLogs
      tags: [Ingest]
      summary: Store OTLP log records
      description: OTLP/HTTP. The reply is in the encoding of the request. Needs the scope ingest.
      parameters:
        - {$ref: '#/components/parameters/IngestService'}
        - {$ref: '#/components/parameters/XService'}
        - {$ref: '#/components/parameters/XAgentID'}
        - {$ref: '#/components/parameters/IdempotencyKey'}
        - {$ref: '#/components/parameters/ContentEncoding'}
      requestBody:
        required: true
        content:
          application/json: {schema: {type: object}}
          application/x-protobuf: {schema: {type: string, format: binary}}
      responses:
        '200':
          description: 'It is on disk, but for what partialSuccess names.'
          content:
            application/json: {schema: {$ref: '#/components/schemas/OTLPReply'}}
            application/x-protobuf: {schema: {type: string, format: binary}}
        default: {$ref: '#/components/responses/OTLPError'}

  /v1/agents:
    get:
      operationId: listAgents
      tags: [Numbers]
      summary: 'List agents, worst first'
      description: Counts cover the range. Phases and flags are as of its end or, if that is yet to come, of now. Needs the scope read.
      parameters:
        - {$ref: '#/components/parameters/Service'}
        - {$ref: '#/components/parameters/Agent'}
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/To'}
        - {name: status, in: query, schema: {$ref: '#/components/schemas/Status'}, description: Only agents with this status.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}, description: How many a page holds.}
        - {$ref: '#/components/parameters/Cursor'}
      responses:
        '200':
          description: A page of agents.
          content:
            application/json: {schema: {$ref: '#/components/schemas/AgentsPage'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/retries:
    get:
      operationId: getRetries
      tags: [Numbers]
      summary: Show how one agent retries
      description: Needs the scope read.
      parameters:
        - {$ref: '#/components/parameters/Service'}
        - {name: agent_id, in: query, required: true, schema: {type: string}, description: The agent.}
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/To'}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 10}, description: How many operations to give in full.}
      responses:
        '200':
          description: Its attempts and pauses.
          content:
            application/json: {schema: {$ref: '#/components/schemas/RetryPattern'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/unresolved:
    get:
      operationId: listUnresolved
      tags: [Numbers]
      summary: List writes left in doubt or half done
      description: Needs the scope read.
      parameters:
        - {$ref: '#/components/parameters/Service'}
        - {$ref: '#/components/parameters/Agent'}
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/To'}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}, description: How many a page holds.}
        - {$ref: '#/components/parameters/Cursor'}
      responses:
        '200':
          description: A page of writes.
          content:
            application/json: {schema: {$ref: '#/components/schemas/UnresolvedPage'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/operations:
    get:
      operationId: listTroubledOperations
      tags: [Numbers]
      summary: Say what each API's owner should change
      description: Needs the scope read.
      parameters:
        - {$ref: '#/components/parameters/Service'}
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/To'}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 20}, description: How many operations of each service.}
      responses:
        '200':
          description: The operations that cause trouble.
          content:
            application/json: {schema: {$ref: '#/components/schemas/AdviceList'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/conduct:
    get:
      operationId: getConduct
      tags: [Numbers]
      summary: Say what an agent ran into
      description: Needs the scope read.
      parameters:
        - {$ref: '#/components/parameters/Service'}
        - {name: agent_id, in: query, required: true, schema: {type: string}, description: The agent.}
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/To'}
      responses:
        '200':
          description: Its errors, unknown ids, headroom and capabilities.
          content:
            application/json: {schema: {$ref: '#/components/schemas/ConductList'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/alerts:
    get:
      operationId: listAlerts
      tags: [Alerts]
      summary: List alerts
      description: 'The open ones or, given from or to, those that were open at some time in that range. Needs the scope read.'
      parameters:
        - {$ref: '#/components/parameters/Service'}
        - {$ref: '#/components/parameters/Agent'}
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/To'}
        - {name: id, in: query, schema: {type: string}, description: 'Only this alert, open or not.'}
        - {name: rule, in: query, schema: {$ref: '#/components/schemas/Rule'}, description: Only this rule.}
        - {name: severity, in: query, schema: {$ref: '#/components/schemas/Severity'}, description: Only alerts whose highest severity is this.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}, description: How many a page holds.}
        - {$ref: '#/components/parameters/Cursor'}
      responses:
        '200':
          description: A page of alerts.
          content:
            application/json: {schema: {$ref: '#/components/schemas/AlertsPage'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/alerts/{id}/acknowledge:
    post:
      operationId: acknowledgeAlert
      tags: [Alerts]
      summary: Stop an alert's repeats until it gets worse
      description: Acknowledging it again changes nothing. Needs the scope admin.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}, description: The alert.}
        - {name: comment, in: query, schema: {type: string}, description: 'What is being done, for the change log.'}
      responses:
        '200':
          description: The alert.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Alert'}}
        '404':
          description: alert_not_found.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        '409':
          description: 'alert_resolved, or cannot_acknowledge for monitor_degraded.'
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/alerts/test:
    post:
      operationId: testReceivers
      tags: [Alerts]
      summary: Send receivers a test notification
      description: 'It tries once, and may take 30 s. Needs the scope admin.'
      parameters:
        - {name: receiver, in: query, schema: {type: string}, description: The name of one receiver. By default all.}
      responses:
        '200':
          description: How each took it.
          content:
            application/json: {schema: {$ref: '#/components/schemas/TestResults'}}
        '404':
          description: unknown_receiver.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        '409':
          description: no_receivers.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/deliveries:
    get:
      operationId: listDeliveries
      tags: [Alerts]
      summary: List messages to receivers
      description: 'The range is of when they were queued, and without from it has no start. Needs the scope read.'
      parameters:
        - {$ref: '#/components/parameters/Service'}
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/To'}
        - {name: status, in: query, schema: {type: string, enum: [pending, delivered, failed, silenced]}, description: Only this status.}
        - {name: receiver, in: query, schema: {type: string}, description: Only this receiver.}
        - {name: alert_id, in: query, schema: {type: string}, description: Only messages with this alert.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}, description: How many a page holds.}
        - {$ref: '#/components/parameters/Cursor'}
      responses:
        '200':
          description: A page of deliveries.
          content:
            application/json: {schema: {$ref: '#/components/schemas/DeliveriesPage'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/silences:
    get:
      operationId: listSilences
      tags: [Alerts]
      summary: List silences
      description: 'Those in force or, given from or to, those that were at some time in that range. Needs the scope read.'
      parameters:
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/To'}
      responses:
        '200':
          description: The silences.
          content:
            application/json: {schema: {$ref: '#/components/schemas/SilenceList'}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: createSilence
      tags: [Alerts]
      summary: Set a silence
      description: Needs the scope admin.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: '#/components/schemas/SilenceRequest'}}
      responses:
        '201':
          description: The silence.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Silence'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/silences/{id}:
    delete:
      operationId: endSilence
      tags: [Alerts]
      summary: End a silence early
      description: Ending one that is over changes nothing. Needs the scope admin.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}, description: The silence.}
        - {name: comment, in: query, schema: {type: string}, description: 'Why, for the change log.'}
      responses:
        '200':
          description: The silence.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Silence'}}
        '404':
          description: silence_not_found.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/verdict/{service}:
    post:
      operationId: askVerdict
      tags: [Brake]
      summary: Ask whether a request may pass
      description: >-
        A gateway asks with any method and any path after the service's name, and sends the client's headers. Code that
        knows the operation posts a record with no status instead. Whatever goes wrong, even with the token, the answer is 200.
      security: []
      parameters:
        - {name: service, in: path, required: true, schema: {type: string}, description: The API that the request is for.}
        - {name: X-Agentvitals-Token, in: header, schema: {type: string}, description: A token with the scope ingest.}
        - {name: X-Forwarded-Method, in: header, schema: {type: string}, description: "The request's method. By default the question's own."}
        - {name: X-Forwarded-Uri, in: header, schema: {type: string}, description: "Its path and query. By default what follows the service's name."}
      requestBody:
        content:
          application/json: {schema: {type: object, description: 'A record as POST /v1/requests takes it, of at most 64 KiB.'}}
      responses:
        '200':
          description: Let it pass.
          headers:
            X-Agentvitals-Verdict: {schema: {type: string, enum: [allowed, would_refuse, unauthorized, unreadable]}, description: Why.}
        '403':
          description: agent_held. Refuse it with this body, which is worded for the agent.
          headers:
            X-Agentvitals-Refusal: {schema: {type: string}, description: 'The body again, for a gateway that drops it.'}
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}

  /v1/holds:
    get:
      operationId: listHolds
      tags: [Brake]
      summary: List holds and granted budgets
      description: 'Those in force or, given from or to, those that were at some time in that range. Needs the scope read.'
      parameters:
        - {$ref: '#/components/parameters/Service'}
        - {$ref: '#/components/parameters/Agent'}
        - {name: principal, in: query, schema: {type: string}, description: Only this principal.}
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/To'}
      responses:
        '200':
          description: The holds.
          content:
            application/json: {schema: {$ref: '#/components/schemas/HoldList'}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: addHold
      tags: [Brake]
      summary: 'Hold an agent or a principal, or grant it a budget'
      description: >-
        It takes the place of an earlier order of the same kind. A budget also releases what the brake itself has held.
        Needs the scope admin.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: '#/components/schemas/HoldOrder'}}
      responses:
        '201':
          description: The hold.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Hold'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/holds/{id}:
    delete:
      operationId: releaseHold
      tags: [Brake]
      summary: 'Release a hold, or end a budget early'
      description: Every other hold on the same agent or principal ends too. Needs the scope admin.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}, description: The hold.}
        - {name: comment, in: query, schema: {type: string}, description: 'Why, for the change log.'}
      responses:
        '200':
          description: The hold.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Hold'}}
        '404':
          description: hold_not_found.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/phases:
    get:
      operationId: listPins
      tags: [Alerts]
      summary: List pinned phases
      description: Needs the scope read.
      responses:
        '200':
          description: The pins.
          content:
            application/json: {schema: {$ref: '#/components/schemas/PinList'}}
        default: {$ref: '#/components/responses/Error'}
    put:
      operationId: pinPhase
      tags: [Alerts]
      summary: 'Pin agents to a phase, or unpin them'
      description: Needs the scope admin.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: '#/components/schemas/PhaseRequest'}}
      responses:
        '200':
          description: The entry in the change log.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Change'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/changes:
    get:
      operationId: listChanges
      tags: [Alerts]
      summary: List who silenced or pinned what
      description: 'Without from and to, the last 30 days. Needs the scope read.'
      parameters:
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/To'}
      responses:
        '200':
          description: The changes.
          content:
            application/json: {schema: {$ref: '#/components/schemas/ChangeList'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/reports/weekly:
    get:
      operationId: getWeeklyReport
      tags: [Reports]
      summary: Make the weekly report
      description: An unknown parameter is refused. Needs the scope read.
      parameters:
        - {name: week, in: query, schema: {type: string}, description: 'An ISO week that has begun, such as 2026-W52. By default the last complete one.'}
        - {name: from, in: query, schema: {type: string}, description: 'In place of a week: the start of any range of up to 400 days. A time with no offset is in tz.'}
        - {name: to, in: query, schema: {type: string}, description: That range's end. By default now.}
        - {name: agents, in: query, schema: {type: string}, description: 'Only the agents with this vendor label or, if none has it, those whose ids match it as a pattern.'}
        - {name: tz, in: query, schema: {type: string}, description: A time zone such as Asia/Seoul. By default that of the configuration.}
        - {$ref: '#/components/parameters/Service'}
        - {$ref: '#/components/parameters/Agent'}
        - {$ref: '#/components/parameters/ReportFormat'}
      responses:
        '200':
          description: The report.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Report'}}
            text/html: {schema: {type: string}}
            text/markdown: {schema: {type: string}}
            text/csv: {schema: {type: string}}
        default: {$ref: '#/components/responses/Error'}

  /v1/reports:
    get:
      operationId: listReports
      tags: [Reports]
      summary: List the stored reports
      description: Needs the scope read.
      responses:
        '200':
          description: The list.
          content:
            application/json: {schema: {$ref: '#/components/schemas/ReportsPage'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/reports/stored/{week}:
    get:
      operationId: getStoredReport
      tags: [Reports]
      summary: Get a report as it was stored
      description: Needs the scope read.
      parameters:
        - {name: week, in: path, required: true, schema: {type: string}, description: 'An ISO week, such as 2026-W52.'}
        - {$ref: '#/components/parameters/ReportFormat'}
      responses:
        '200':
          description: The stored bytes.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Report'}}
            text/html: {schema: {type: string}}
            text/markdown: {schema: {type: string}}
            text/csv: {schema: {type: string}}
        '404':
          description: report_not_stored.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/erasure:
    get:
      operationId: planErasure
      tags: [Operations]
      summary: See what an erasure would remove
      description: Changes nothing. Needs the scope admin.
      parameters:
        - {$ref: '#/components/parameters/Service'}
        - {$ref: '#/components/parameters/Agent'}
        - {$ref: '#/components/parameters/Principal'}
      responses:
        '200':
          description: 'What would go, and what would stay.'
          content:
            application/json: {schema: {$ref: '#/components/schemas/ErasurePlan'}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: requestErasure
      tags: [Operations]
      summary: 'Erase a service, an agent or a principal'
      description: 'The evaluator carries it out, and records erasure_applied and then erasure_finished in the change log. Needs the scope admin.'
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: '#/components/schemas/ErasureRequest'}}
      responses:
        '202':
          description: The request's entry in the change log.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Change'}}
        default: {$ref: '#/components/responses/Error'}

  /v1/backup:
    get:
      operationId: getBackup
      tags: [Operations]
      summary: Back up the embedded database
      description: Needs the scope admin.
      responses:
        '200':
          description: 'An archive for `agentvitals restore`.'
          content:
            application/x-tar: {schema: {type: string, format: binary}}
        '409':
          description: 'external_database if ClickHouse is not embedded, or backup_in_progress.'
          content:
            application/json: {schema: {$ref: '#/components/schemas/Error'}}
        default: {$ref: '#/components/responses/Error'}

  /metrics:
    get:
      operationId: getMetrics
      tags: [Operations]
      summary: Scrape Prometheus metrics
      description: Needs the scope read.
      responses:
        '200':
          description: The metrics.
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: '#/components/responses/Error'}

  /healthz:
    get:
      operationId: getHealth
      tags: [Operations]
      summary: Check that the process runs
      description: Needs no token.
      security: []
      responses:
        '200':
          description: It does.
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: '#/components/responses/Error'}

  /v1/health:
    get:
      operationId: listProblems
      tags: [Operations]
      summary: List the ways in which this instance is failing to watch
      description: These are what monitor_degraded is about. It answers while ClickHouse is away. Needs the scope read.
      responses:
        '200':
          description: The problems, if any.
          content:
            application/json: {schema: {$ref: '#/components/schemas/Health'}}
        default: {$ref: '#/components/responses/Error'}

  /readyz:
    get:
      operationId: getReadiness
      tags: [Operations]
      summary: Check that ClickHouse answers on every shard
      description: Needs no token.
      security: []
      responses:
        '200':
          description: It does. The text names the causes of any other problems.
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: '#/components/responses/Error'}

  /openapi.json:
    get:
      operationId: getOpenAPI
      tags: [Operations]
      summary: Get this document
      description: Needs the scope read.
      responses:
        '200':
          description: This document.
          content:
            application/json: {schema: {type: object, additionalProperties: true}}
        default: {$ref: '#/components/responses/Error'}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: A token.}
    basic: {type: http, scheme: basic, description: 'Any name, and a token as the password.'}

  parameters:
    Service: {name: service, in: query, schema: {type: string}, description: Only this service.}
    Agent: {name: agent_id, in: query, schema: {type: string}, description: Only this agent.}
    From: {name: from, in: query, schema: {type: string}, description: 'The start of the range, as an RFC 3339 time, a date or a time in UTC such as 2026-12-01 09:00, or how long ago, such as 6h or 7d. By default 24 hours before its end.'}
    To: {name: to, in: query, schema: {type: string}, description: 'Its end, in the same forms. A date includes that day. By default now. The range is widened to whole minutes.'}
    Only: {name: only, in: query, schema: {$ref: '#/components/schemas/Class'}, description: The count whose requests to list. By default all.}
    Operation: {name: operation, in: query, schema: {type: string}, description: 'Only this operation, such as DELETE /projects/{id}.'}
    Target: {name: target, in: query, schema: {type: string}, description: Only this target.}
    Outcome: {name: outcome, in: query, schema: {type: string, enum: [succeeded, failed, uncertain]}, description: Only this outcome.}
    HTTPStatus: {name: status, in: query, schema: {type: string}, description: 'Only a status such as 404, a class such as 5xx, or 0 for no response.'}
    Principal: {name: principal, in: query, schema: {type: string}, description: Only this authenticated account.}
    Cursor: {name: cursor, in: query, schema: {type: string}, description: 'The `next` of the page before.'}
    ReportFormat: {name: format, in: query, schema: {$ref: '#/components/schemas/ReportFormat'}, description: By default json.}
    IngestService: {name: service, in: query, schema: {type: string}, description: The service of records that name none.}
    XService: {name: X-Service, in: header, schema: {type: string}, description: 'The same, if the query has none.'}
    XAgentID: {name: X-Agent-ID, in: header, schema: {type: string}, description: The agent of records that name none.}
    IdempotencyKey: {name: Idempotency-Key, in: header, schema: {type: string}, description: 'Names the log, so that records with a time count once when it is sent again.'}
    ContentEncoding: {name: Content-Encoding, in: header, schema: {type: string, enum: [identity, gzip, x-gzip, zstd]}, description: How the body is compressed.}

  responses:
    Error:
      description: >-
        400 invalid_parameter or invalid_body; 401 unauthorized; 403 missing_scope, unknown_host or cross_site_request;
        500 internal_error; 503 storage_unavailable. A transient error comes with Retry-After.
      content:
        application/json: {schema: {$ref: '#/components/schemas/Error'}}
    OTLPError:
      description: A Status, with 429 or 503 if the export may be sent again. A refused token gets an Error.
      content:
        application/json: {schema: {anyOf: [{$ref: '#/components/schemas/OTLPStatus'}, {$ref: '#/components/schemas/Error'}]}}
        application/x-protobuf: {schema: {type: string, format: binary}}

  schemas:
    # Errors and ingest

    Error:
      type: object
      description: 'The body of every failed reply, but for those of OTLP.'
      required: [error_code, category, message, suggested_fix]
      properties:
        error_code: {type: string, description: What went wrong. A published code is never renamed.}
        category: {type: string, enum: [transient, permanent], description: Whether the same request may succeed later.}
        message: {type: string, description: 'The cause, with the place and the value.'}
        suggested_fix: {type: string, description: What to do about it.}

    Record:
      type: object
      description: 'One request that an agent made. "", "-" and null mean absent, and a number or a boolean may be given as text.'
      allOf:
        - anyOf: [{required: [method, path]}, {required: [operation]}]
        - anyOf: [{required: [status]}, {required: [outcome]}, {required: [grpc_status]}]
      properties:
        agent_id: {type: string, description: 'The agent, in at most 256 bytes. Needed unless the post has X-Agent-ID.'}
        method: {type: string, description: 'The HTTP method, in any case.'}
        path: {type: string, description: 'The path. It may carry a query, or be a full URL.'}
        query: {type: string, description: 'The query, if path does not carry it. Stored only as a keyed hash.'}
        status: {type: integer, minimum: 0, description: 'From 100 to 599, or 0 for no response.'}
        operation: {type: string, description: 'What was asked, such as an MCP tool. With it, method and path may be left out.'}
        effect: {type: string, enum: [read, write, destructive, unknown], description: 'What it does if applied. By default from a verb in the name, else the method.'}
        outcome: {type: string, enum: [succeeded, failed, uncertain], description: 'What became of it. With it, status may be left out.'}
        grpc_status: {description: 'A gRPC code, as a number or a name. It is stored as its HTTP equivalent.'}
        target: {type: string, description: 'What it acted on. By default the path.'}
        body_bytes: {type: integer, minimum: 0, description: The size of the request body.}
        safe_to_repeat: {type: boolean, description: 'Whether applying it twice does no more than once. By default from the method.'}
        span_id: {type: string, description: 'Identifies the request, as request_id does.'}
        time: {description: 'RFC 3339, or epoch seconds, milliseconds, microseconds or nanoseconds. By default, when it arrived.'}
        service: {type: string, description: 'The API that was called. By default the service of the post, else "default".'}
        request_id: {type: string, description: 'Identifies the request, so that it counts once however often it is sent.'}
        trace_id: {type: string, description: The trace that it belongs to.}
        user_agent: {type: string, description: The client's User-Agent.}
        principal: {type: string, description: The authenticated account.}
        route: {type: string, description: 'The route. By default the path, with ids as {id}.'}
        duration_ms: {type: number, description: How long it took.}
        dry_run: {type: boolean, description: Whether a write was only a preview. By default read from the query and the headers.}
        token_issued: {type: string, description: The confirmation token that the response handed out. Stored only as a keyed hash.}
        confirmation_token: {type: string, description: The token that the request presented. Stored only as a keyed hash.}
        idempotency_key: {type: string, description: The request's Idempotency-Key. Stored only as a keyed hash.}
        replayed: {type: boolean, description: Whether the response was a stored one.}
        retry_count: {type: integer, minimum: 0, description: "The client's own count, 0 on a first attempt."}
        body_hash: {type: string, description: Any digest of the request body.}
        error_code: {type: string, description: The code of the API's structured error.}
        error_category: {type: string, description: 'Its category. "permanent" means that a retry cannot help.'}
        retry_after: {description: 'Retry-After, as seconds or a date.'}
        ratelimit_remaining: {description: X-RateLimit-Remaining.}
        ratelimit_reset: {description: X-RateLimit-Reset.}
        request_headers: {type: object, additionalProperties: true, description: Headers from which the fields above are filled. The rest are dropped.}
        response_headers: {type: object, additionalProperties: true, description: The same for the response.}

    IngestResult:
      type: object
      description: What became of a log's entries.
      required: [accepted, rejected, skipped, errors, warnings]
      properties:
        accepted: {type: integer, minimum: 0, description: Requests that are now on disk.}
        rejected: {type: integer, minimum: 0, description: Entries that could not be used.}
        skipped: {type: integer, minimum: 0, description: "A gateway's lines with no agent id, which are counted and not stored."}
        errors: {type: array, items: {$ref: '#/components/schemas/LineError'}, description: 'The first 20 rejections, or as many as keep the reply under 4,096 bytes.'}
        warnings: {type: array, items: {type: string}, description: Up to 20 things that the log lacks or misspells.}

    LineError:
      type: object
      description: Why an entry was rejected.
      required: [line, field, message]
      properties:
        line: {type: integer, minimum: 0, description: Its line in the log.}
        field: {type: string, description: 'The field at fault, or empty.'}
        message: {type: string, description: The cause and the remedy.}

    IngestRefusal:
      type: object
      description: An Error. With no_usable_records it also has the fields of IngestResult.
      allOf: [{$ref: '#/components/schemas/Error'}]
      properties:
        accepted: {type: integer, minimum: 0, description: Always 0.}
        rejected: {type: integer, minimum: 0, description: Entries that could not be used.}
        skipped: {type: integer, minimum: 0, description: Always 0.}
        errors: {type: array, items: {$ref: '#/components/schemas/LineError'}, description: The first 20 rejections.}
        warnings: {type: array, items: {type: string}, description: Up to 20 things that the log lacks or misspells.}

    OTLPReply:
      type: object
      description: OTLP's export response.
      properties:
        partialSuccess: {allOf: [{$ref: '#/components/schemas/OTLPPartialSuccess'}], description: 'Present if something was rejected, or there is a warning.'}

    OTLPPartialSuccess:
      type: object
      description: What an export lost.
      required: [errorMessage]
      properties:
        rejectedSpans: {type: string, description: How many spans were rejected.}
        rejectedLogRecords: {type: string, description: How many log records were rejected.}
        errorMessage: {type: string, description: 'The first cause, and any warnings.'}

    OTLPStatus:
      type: object
      description: A google.rpc.Status.
      required: [code, message]
      properties:
        code: {type: integer, minimum: 0, description: The gRPC status code.}
        message: {type: string, description: The cause and the remedy.}

    # Agents and their numbers. Counts, FailureReasons, Class, LogField and Basis come from the catalogue of counts,
    # and Rule, RuleSettings, Severity, Status and Phase from the rules' declarations.

    Resolution:
      type: string
      description: 'Why an alert ended. eased means that it is now only a notice, and idle too little traffic to judge.'
      enum: [recovered, eased, idle, phase_changed, rule_disabled, hold_ended, erased]

    AgentKey:
      type: object
      description: Names an agent. The same id on two services is two agents.
      required: [service, agent_id]
      properties:
        service: {type: string, description: The API that it calls.}
        agent_id: {type: string, description: Its X-Agent-ID. Empty in what is about a principal or a whole service.}

    Subject:
      type: object
      description: 'Whom a flag is about: an agent, a principal under all its ids or, with neither, a whole service.'
      allOf: [{$ref: '#/components/schemas/AgentKey'}]
      properties:
        principal: {type: string, description: The authenticated account.}

    Range:
      type: object
      description: A run of whole minutes.
      required: [from, to]
      properties:
        from: {type: string, format: date-time, description: Its start.}
        to: {type: string, format: date-time, description: 'Its end, which is left out.'}

    Band:
      type: object
      description: 'The healthy range of the dry-run share, ends included.'
      required: [low, high]
      properties:
        low: {type: number, description: 'Its lower end, from 0 to 1.'}
        high: {type: number, description: Its upper end.}

    Flag:
      type: object
      description: A rule that holds.
      required: [rule, severity, summary, text, confidence, suggested_fix, at]
      properties:
        rule: {allOf: [{$ref: '#/components/schemas/Rule'}], description: Which rule.}
        severity: {allOf: [{$ref: '#/components/schemas/Severity'}], description: How bad it is.}
        summary: {type: string, description: The text with its subject's name in front.}
        text: {type: string, description: One sentence with the numbers.}
        confidence: {type: string, description: 'How sure the rule is, in words.'}
        suggested_fix: {type: string, description: 'Who must act, and how.'}
        only: {allOf: [{$ref: '#/components/schemas/Class'}], description: 'The `only` with which GET /v1/requests lists the requests behind it.'}
        window: {type: string, description: 'The length of time that the summary speaks of, such as 1h or 1d.'}
        at: {type: string, format: date-time, description: The window ends with the minute of this time.}

    SubjectFlag:
      type: object
      description: A flag about a principal or a whole service.
      allOf: [{$ref: '#/components/schemas/Subject'}, {$ref: '#/components/schemas/Flag'}]

    Agent:
      type: object
      description: "An agent's counts over a range, and how it is judged at the range's end."
      allOf: [{$ref: '#/components/schemas/AgentKey'}, {$ref: '#/components/schemas/Counts'}]
      required: [phase, pinned, status, flags, dry_run_share, token_consumption, retry_share, band, dry_run_basis, window_writes,
        min_writes, first_write, last_request]
      properties:
        phase: {allOf: [{$ref: '#/components/schemas/Phase'}], description: Its phase.}
        pinned: {type: boolean, description: Whether the phase comes from a pin and not from its age.}
        status: {allOf: [{$ref: '#/components/schemas/Status'}], description: Its status.}
        flags: {type: array, items: {$ref: '#/components/schemas/Flag'}, description: 'The rules that hold, worst first.'}
        dry_run_share: {type: number, nullable: true, description: 'Dry runs over what dry_run_basis chooses, from 0 to 1. Null if that is 0.'}
        token_consumption: {type: number, nullable: true, description: 'Tokens consumed over tokens issued, at most 1. Null if none was issued, or if it is not visible.'}
        retry_share: {type: number, nullable: true, description: Retries over requests. Null with no request.}
        band: {allOf: [{$ref: '#/components/schemas/Band'}], description: The healthy dry-run share in its phase.}
        dry_run_basis: {allOf: [{$ref: '#/components/schemas/Basis'}], description: What its dry runs are a share of.}
        window_writes: {type: integer, minimum: 0, description: 'Its writes in the long window, 24 hours by default.'}
        min_writes: {type: integer, minimum: 0, description: 'With fewer window_writes than this, it has too little data.'}
        first_write: {type: string, format: date-time, nullable: true, description: 'Its first write ever, from which its age counts. Null if it has only read.'}
        last_request: {type: string, format: date-time, description: Its latest request.}

    AgentsPage:
      type: object
      description: 'Agents, and the range that their counts cover.'
      allOf: [{$ref: '#/components/schemas/Range'}]
      required: [agents, flags, total, next]
      properties:
        flags: {type: array, items: {$ref: '#/components/schemas/SubjectFlag'}, description: 'The flags about principals and whole services, worst first, on every page. Empty if agent_id was given.'}
        agents: {type: array, items: {$ref: '#/components/schemas/Agent'}, description: Worst first.}
        total: {type: integer, minimum: 0, description: How many there are on all pages.}
        next: {type: string, nullable: true, description: 'The `cursor` of the next page, or null on the last.'}

    Attempt:
      type: object
      description: 'One request, in short.'
      required: [time, request_id, method, path, route, operation, target, outcome, status, error_code, retry_count]
      properties:
        time: {type: string, format: date-time, description: 'When it was made, as the log stamps it.'}
        request_id: {type: string, description: 'Its id, or empty.'}
        method: {type: string, description: Its HTTP method.}
        path: {type: string, description: 'Its path, without the query.'}
        route: {type: string, description: Its route.}
        operation: {type: string, description: 'What was asked: the name that the log gives, or else the method and the route.'}
        target: {type: string, description: 'What it acted on, which is usually its path.'}
        outcome: {type: string, enum: [succeeded, failed, uncertain], description: How it ended. An uncertain write may have been applied.}
        status: {type: integer, minimum: 0, description: 'Its status, or 0 for no response or where the log gives only the outcome.'}
        error_code: {type: string, description: "The API's error code, or empty."}
        retry_count: {type: integer, minimum: 0, description: The client's own count.}

    Request:
      type: object
      description: 'A stored request. It holds no token, key or query.'
      allOf: [{$ref: '#/components/schemas/AgentKey'}, {$ref: '#/components/schemas/Attempt'}]
      required: [trace_id, duration_ms, user_agent, principal, replayed, retry_after, error_category, ratelimit_remaining, ratelimit_reset,
        effect, body_bytes, counted_as]
      properties:
        effect: {type: string, enum: [read, write, destructive, unknown], description: What it does.}
        body_bytes: {type: integer, minimum: 0, nullable: true, description: 'The size of its body, or null if the log does not say.'}
        trace_id: {type: string, description: 'Its trace, or empty.'}
        duration_ms: {type: number, description: 'How long it took, or 0 if the log does not say.'}
        user_agent: {type: string, description: 'Its User-Agent, or empty.'}
        principal: {type: string, description: 'The authenticated account, or empty.'}
        replayed: {type: boolean, description: Whether the response was a stored one.}
        retry_after: {type: number, description: 'Retry-After in seconds, or 0.'}
        error_category: {type: string, description: "The category of the API's error, or empty."}
        ratelimit_remaining: {type: string, description: 'X-RateLimit-Remaining, as sent.'}
        ratelimit_reset: {type: string, description: 'X-RateLimit-Reset, as sent.'}
        counted_as: {type: array, items: {$ref: '#/components/schemas/Class'}, description: Each count that it is in.}

    RequestsPage:
      type: object
      description: The requests behind a number.
      required: [requests, next]
      properties:
        requests: {type: array, items: {$ref: '#/components/schemas/Request'}, description: Newest first.}
        next: {type: string, nullable: true, description: 'The `cursor` of the next page, or null on the last.'}

    # Retries and unresolved writes

    RetryPattern:
      type: object
      description: How an agent retried over a range.
      required: [retries, operations, attempts_per_operation, gaps, longest]
      properties:
        retries: {type: integer, minimum: 0, description: Equals the count of that name.}
        operations: {type: integer, minimum: 0, description: How many things were retried.}
        attempts_per_operation: {type: array, items: {$ref: '#/components/schemas/AttemptCount'}, description: 'The operations by how many attempts they took, fewest first.'}
        gaps: {type: array, items: {$ref: '#/components/schemas/GapSummary'}, description: 'The pauses before the second attempts, the third, and so on up to the 30th.'}
        longest: {type: array, items: {$ref: '#/components/schemas/Operation'}, description: The operations with the most attempts.}

    AttemptCount:
      type: object
      description: How many operations took a number of attempts.
      required: [attempts, operations]
      properties:
        attempts: {type: integer, minimum: 0, description: The number of attempts.}
        operations: {type: integer, minimum: 0, description: How many took it.}

    GapSummary:
      type: object
      description: The pauses before each operation's nth attempt.
      required: [attempt, retries, min_seconds, median_seconds, max_seconds]
      properties:
        attempt: {type: integer, minimum: 0, description: Which attempt.}
        retries: {type: integer, minimum: 0, description: How many pauses there were.}
        min_seconds: {type: number, description: The shortest.}
        median_seconds: {type: number, description: The median.}
        max_seconds: {type: number, description: The longest.}

    Operation:
      type: object
      description: A request and its retries.
      allOf: [{$ref: '#/components/schemas/AgentKey'}]
      required: [attempts, restarts, requests, last]
      properties:
        attempts: {type: integer, minimum: 0, description: 'How many there were, the first included.'}
        restarts: {type: integer, minimum: 0, description: "How often the client's retry count went back to 0, as it does with nested retry loops."}
        requests: {type: array, items: {$ref: '#/components/schemas/TimedAttempt'}, description: The first attempts.}
        last: {allOf: [{$ref: '#/components/schemas/Attempt'}], description: The final one.}

    TimedAttempt:
      type: object
      description: 'An attempt, and the pause before it.'
      allOf: [{$ref: '#/components/schemas/Attempt'}]
      required: [gap_seconds]
      properties:
        gap_seconds: {type: number, nullable: true, description: 'The time since the attempt before, or null if there is none.'}

    UnresolvedWrite:
      type: object
      description: A write that its agent left in doubt or half done.
      allOf: [{$ref: '#/components/schemas/AgentKey'}]
      required: [kind, trace_id, last_confirmed, failed, attempts, request_ids, settled_by, next_step, advice]
      properties:
        kind: {type: string, enum: [uncertain_outcome, unfinished_trace], description: 'Whether it may have been applied, or succeeded and its follow-up failed.'}
        trace_id: {type: string, description: 'Its trace, or empty.'}
        last_confirmed: {allOf: [{$ref: '#/components/schemas/Attempt'}], nullable: true, description: 'The last write that succeeded in the trace, or else the last success on the path. Null with neither.'}
        failed: {allOf: [{$ref: '#/components/schemas/Attempt'}], description: The first attempt at the step that failed.}
        attempts: {type: integer, minimum: 0, description: That attempt and its failed repeats.}
        request_ids: {type: array, items: {type: string}, description: The ids of the first of them.}
        settled_by: {allOf: [{$ref: '#/components/schemas/Attempt'}], nullable: true, description: 'The request that settled it too late, or null.'}
        next_step: {type: string, enum: [resend_with_same_key, read_back, resume, none], description: What can be done without applying anything twice.}
        advice: {type: string, description: The same as a sentence.}

    UnresolvedPage:
      type: object
      description: Unresolved writes.
      required: [unresolved, next]
      properties:
        unresolved: {type: array, items: {$ref: '#/components/schemas/UnresolvedWrite'}, description: Newest first.}
        next: {type: string, nullable: true, description: 'The `cursor` of the next page, or null on the last.'}

    # The API's contract

    AdviceList:
      type: object
      description: What each API's owner should change.
      allOf: [{$ref: '#/components/schemas/Range'}]
      required: [services]
      properties:
        services: {type: array, items: {$ref: '#/components/schemas/Advice'}, description: Each service with a request in the range.}

    Advice:
      type: object
      description: What the owner of one API should change.
      required: [service, operations, more, not_checked]
      properties:
        service: {type: string, description: The API.}
        operations: {type: array, items: {$ref: '#/components/schemas/TroubledOperation'}, description: 'Those that cause trouble, worst first.'}
        more: {type: boolean, description: Whether there are others beyond the limit.}
        not_checked: {type: array, items: {type: string}, description: 'What its log cannot show, and what to log.'}

    TroubledOperation:
      type: object
      description: An operation and the trouble that it causes.
      required: [operation, requests, agents, score, troubles]
      properties:
        operation: {type: string, description: Its name.}
        requests: {type: integer, minimum: 0, description: All of its requests.}
        agents: {type: integer, minimum: 0, description: How many agents made them.}
        score: {type: number, description: What it is ranked by.}
        troubles: {type: array, items: {$ref: '#/components/schemas/Trouble'}, description: The weightiest first.}

    Trouble:
      type: object
      description: One thing to change about an operation.
      required: [kind, title, only, requests, agents, agent_ids, evidence, remedy]
      properties:
        kind: {type: string, description: 'A stable name, such as guessed_ids.'}
        title: {type: string, description: The same in words.}
        only: {allOf: [{$ref: '#/components/schemas/Class'}], description: 'The count with which GET /v1/requests lists its requests, given the operation too.'}
        requests: {type: integer, minimum: 0, description: How many those are.}
        agents: {type: integer, minimum: 0, description: How many agents it touches.}
        agent_ids: {type: array, items: {type: string}, description: The three with most of those requests.}
        evidence: {type: string, description: What the log shows.}
        remedy: {type: string, description: 'What to change, and what the OpenAPI document lacks.'}

    ConductList:
      type: object
      description: What an agent ran into.
      allOf: [{$ref: '#/components/schemas/Range'}]
      required: [agents]
      properties:
        agents: {type: array, items: {$ref: '#/components/schemas/Conduct'}, description: One for each service on which it made a request in the range.}

    Conduct:
      type: object
      description: What one agent ran into.
      allOf: [{$ref: '#/components/schemas/AgentKey'}]
      required: [errors, headroom, capabilities, unknown_ids]
      properties:
        errors: {type: array, items: {$ref: '#/components/schemas/ErrorCount'}, description: The ten most frequent ways in which its requests failed.}
        headroom: {allOf: [{$ref: '#/components/schemas/Headroom'}], nullable: true, description: Null if no response said how much quota was left.}
        capabilities: {allOf: [{$ref: '#/components/schemas/Capabilities'}], description: Whether it read the capabilities of the API.}
        unknown_ids: {type: array, items: {$ref: '#/components/schemas/Guesses'}, description: For the three routes with most.}

    ErrorCount:
      type: object
      description: The requests that failed in one way.
      required: [category, code, status, requests, last_seen]
      properties:
        category: {type: string, description: Their error_category.}
        code: {type: string, description: Their error_code.}
        status: {type: integer, minimum: 0, description: 'Their status, or 0 for none.'}
        requests: {type: integer, minimum: 0, description: How many they are.}
        last_seen: {type: string, format: date-time, description: The time of the latest.}

    Headroom:
      type: object
      description: The least quota that an agent had left.
      required: [remaining, time, operation]
      properties:
        remaining: {type: integer, minimum: 0, description: The lowest ratelimit_remaining.}
        time: {type: string, format: date-time, description: When it last had so little.}
        operation: {type: string, description: On which operation.}

    Capabilities:
      type: object
      description: Whether an agent read the route on which the API describes itself.
      required: [route, first_read, before_writing, may_be_older]
      properties:
        route: {type: string, description: That route or operation.}
        first_read: {type: string, format: date-time, nullable: true, description: 'Its first read among the requests that are kept, or null.'}
        before_writing: {type: boolean, nullable: true, description: 'Whether it came before its first write. Null with neither, or if its first requests are no longer kept.'}
        may_be_older: {type: boolean, description: 'Whether it was first seen within a day of its service, and so may be older than the log.'}

    Guesses:
      type: object
      description: The shapes of the ids that were not found on one route.
      required: [route, sent, works, documented, text]
      properties:
        route: {type: string, description: 'The route, or a named operation.'}
        sent: {type: array, items: {$ref: '#/components/schemas/ShapeCount'}, description: 'The different ids among the latest 1,000 that were not found.'}
        works: {type: array, items: {type: string}, description: The usual shapes of ids that succeeded there.}
        documented: {type: string, description: 'What the OpenAPI document allows, or empty.'}
        text: {type: string, description: All that in words.}

    ShapeCount:
      type: object
      description: The ids of one shape.
      required: [shape, ids]
      properties:
        shape: {type: string, description: 'Such as integer, UUID or e-mail address.'}
        ids: {type: integer, minimum: 0, description: How many they are.}

    # Alerts, silences and pins

    Alert:
      type: object
      description: The life of a flag. The fields of Flag are from when it was worst.
      allOf: [{$ref: '#/components/schemas/Subject'}, {$ref: '#/components/schemas/Flag'}]
      required: [id, worst_at, last_severity, state, fired_at, warning_at, critical_at, clear_since, resolved_at, silenced, acknowledged, notified_at]
      properties:
        id: {type: string, description: 'Names this life, from firing to resolution.'}
        worst_at: {type: string, format: date-time, description: When it was worst.}
        last_severity: {allOf: [{$ref: '#/components/schemas/Severity'}], description: Its severity when the flag last held.}
        phase: {allOf: [{$ref: '#/components/schemas/Phase'}], description: The agent's phase then.}
        state: {type: string, enum: [firing, resolved], description: Whether it is over.}
        fired_at: {type: string, format: date-time, description: When the flag first held.}
        warning_at: {type: string, format: date-time, nullable: true, description: 'When it first was a warning or worse, or null.'}
        critical_at: {type: string, format: date-time, nullable: true, description: 'When it became critical, or null.'}
        clear_since: {type: string, format: date-time, nullable: true, description: 'Since when the flag has been gone, or null.'}
        resolved_at: {type: string, format: date-time, nullable: true, description: 'When it resolved, or null.'}
        resolution: {allOf: [{$ref: '#/components/schemas/Resolution'}], description: Why it resolved.}
        silenced: {type: boolean, description: 'Whether a silence covers it, or did when it resolved.'}
        acknowledged:
          type: object
          nullable: true
          description: 'Who has taken it on. Null if nobody has, or if it has got worse since.'
          required: [by, at]
          properties:
            by: {type: string, description: The name of the token.}
            at: {type: string, format: date-time, description: When.}
        notified_at: {type: string, format: date-time, nullable: true, description: 'When it was last announced, or null.'}
        evidence: {allOf: [{$ref: '#/components/schemas/AlertEvidence'}], description: What was sent along then.}

    AlertEvidence:
      type: object
      description: Points to the requests behind an alert.
      required: [route, error_code, request_ids]
      properties:
        operations: {type: array, items: {$ref: '#/components/schemas/OperationCount'}, description: 'The operations that they were of, worst first.'}
        route: {type: string, description: 'The first of those, or else the operation of the latest request.'}
        error_code: {type: string, description: 'The error code of the latest, or empty.'}
        last_seen: {type: string, format: date-time, description: Its time.}
        request_ids: {type: array, items: {type: string}, description: The ids of up to three.}

    OperationCount:
      type: object
      description: How many of some requests were of one operation.
      required: [name, count]
      properties:
        name: {type: string, description: The operation.}
        count: {type: integer, minimum: 0, description: How many.}

    AlertsPage:
      type: object
      description: Alerts.
      required: [alerts, next]
      properties:
        alerts: {type: array, items: {$ref: '#/components/schemas/Alert'}, description: Newest first.}
        next: {type: string, nullable: true, description: 'The `cursor` of the next page, or null on the last.'}

    Scope:
      type: object
      description: 'Chooses agents by patterns, in which * stands for any text and \* for a star. An empty pattern matches all.'
      required: [service, agent_id]
      properties:
        service: {type: string, description: A pattern of services.}
        agent_id: {type: string, description: A pattern of agent ids.}

    ErasureSubject:
      type: object
      description: 'Whose data is to go, by exact names. Give a service, an agent or a principal, or a service with one of the others.'
      properties:
        service: {type: string, description: 'The service or, with an agent or a principal, the only one in which to erase it.'}
        agent_id: {type: string, description: The agent.}
        principal: {type: string, description: The principal.}

    ErasureRequest:
      type: object
      description: Asks for an erasure.
      allOf: [{$ref: '#/components/schemas/ErasureSubject'}]
      properties:
        remove_reports: {type: boolean, description: Also remove the stored reports that name the subject.}
        comment: {type: string, description: 'Why, for the change log.'}

    ErasurePlan:
      type: object
      description: 'What an erasure would remove, and what would still name its subject.'
      allOf: [{$ref: '#/components/schemas/ErasureSubject'}]
      required: [tables, holds, reports, backups, unsearched]
      properties:
        tables: {type: array, items: {$ref: '#/components/schemas/TableRows'}, description: The tables that have rows of the subject's.}
        holds: {type: integer, minimum: 0, description: How many of its holds and budgets are in force.}
        reports: {type: array, items: {type: string}, description: The weeks whose stored reports name it.}
        backups: {type: array, items: {type: string, format: date-time}, description: When the backups were taken that may hold it.}
        unsearched: {type: array, items: {type: string}, description: 'The tables, columns and files that erasure cannot look into.'}

    TableRows:
      type: object
      description: A subject's rows in one table.
      required: [table, rows]
      properties:
        table: {type: string, description: The table.}
        rows: {type: integer, minimum: 0, description: How many.}

    SilenceRequest:
      type: object
      description: Asks for a silence.
      required: [until]
      properties:
        service: {type: string, description: 'A pattern of services. Left out, it matches all.'}
        agent_id: {type: string, description: 'A pattern of agent ids. Left out, it matches all.'}
        rule: {type: string, description: 'A rule, or a pattern of rules. Left out, it matches all.'}
        until: {type: string, description: 'An RFC 3339 time, or how long from now, such as 2h.'}
        comment: {type: string, description: Why.}

    Silence:
      type: object
      description: Keeps alerts from being announced. They are still tracked.
      allOf: [{$ref: '#/components/schemas/Scope'}]
      required: [id, rule, until, comment, created_by, created_at, ended_at]
      properties:
        id: {type: string, description: Its id.}
        rule: {type: string, description: A pattern of rules.}
        until: {type: string, format: date-time, description: When it runs out.}
        comment: {type: string, description: Why it was set.}
        created_by: {type: string, description: The name of the token that set it.}
        created_at: {type: string, format: date-time, description: When it was set.}
        ended_at: {type: string, format: date-time, nullable: true, description: 'When it was ended early, or null.'}

    SilenceList:
      type: object
      description: Silences.
      required: [silences]
      properties:
        silences: {type: array, items: {$ref: '#/components/schemas/Silence'}, description: Newest first.}

    HoldOrder:
      type: object
      description: 'Asks for a hold or a budget. Give either agent_id or principal, as exact names.'
      required: [service, until]
      properties:
        service: {type: string, description: The service.}
        agent_id: {type: string, description: The agent.}
        principal: {type: string, description: 'The principal, under all its agent ids.'}
        budget: {type: integer, minimum: 1, description: 'For a planned job, in place of a hold: how many destructive requests it may make in an hour.'}
        until: {type: string, description: 'When it ends, within a year: an RFC 3339 time, or how long from now, such as 2h.'}
        comment: {type: string, description: 'Why, for the change log.'}

    Hold:
      type: object
      description: 'Has the brake refuse the destructive requests of an agent or a principal, or allow more of them.'
      required: [id, service, agent_id, type, until, comment, created_by, created_at, ended_at]
      properties:
        id: {type: string, description: Its id.}
        service: {type: string, description: The service.}
        agent_id: {type: string, description: 'The agent, or empty for a principal.'}
        principal: {type: string, description: The principal.}
        type: {type: string, enum: [placed, tripped, observed, budget], description: 'By an operator; by the brake; what the brake would have done if it enforced; or a larger budget.'}
        tripped_by: {type: string, description: The agent id on the request that went past the budget.}
        budget: {type: integer, minimum: 0, description: 'The budget that was granted, or spent.'}
        until: {type: string, format: date-time, description: When it runs out.}
        comment: {type: string, description: Why.}
        created_by: {type: string, description: 'The name of the token that made it, or "the brake".'}
        created_at: {type: string, format: date-time, description: When it was made.}
        ended_at: {type: string, format: date-time, nullable: true, description: 'When it was released, or null.'}

    HoldList:
      type: object
      description: Holds.
      required: [holds]
      properties:
        holds: {type: array, items: {$ref: '#/components/schemas/Hold'}, description: Newest first.}

    PhaseRequest:
      type: object
      description: Asks for a pin.
      required: [phase]
      properties:
        service: {type: string, description: 'A pattern of services. Left out, it matches all.'}
        agent_id: {type: string, description: 'A pattern of agent ids. Left out, it matches all.'}
        phase: {type: string, enum: [exploration, settling, steady, auto], description: The phase. auto removes the pins of this scope and of narrower ones.}
        existing: {type: boolean, description: 'Pin only the agents that are known now, and no future ones.'}
        comment: {type: string, description: Why.}

    Pin:
      type: object
      description: Fixes the phase of the agents in its scope.
      allOf: [{$ref: '#/components/schemas/Scope'}]
      required: [phase, source, comment]
      properties:
        phase: {allOf: [{$ref: '#/components/schemas/Phase'}], description: The phase.}
        source: {type: string, enum: [api, configuration, existing], description: How it was set.}
        by: {type: string, description: 'The name of the token that set it, unless it is from the configuration.'}
        at: {type: string, format: date-time, description: When.}
        comment: {type: string, description: Why.}

    PinList:
      type: object
      description: The pins in force.
      required: [pins]
      properties:
        pins: {type: array, items: {$ref: '#/components/schemas/Pin'}, description: 'Those of the configuration, and then the others, oldest first.'}

    Change:
      type: object
      description: An entry in the change log.
      allOf: [{$ref: '#/components/schemas/Scope'}]
      required: [id, by, at, action, comment]
      properties:
        id: {type: string, description: Its id.}
        by: {type: string, description: 'The name of the caller''s token or of the person, or "local" on a service without tokens.'}
        at: {type: string, format: date-time, description: When.}
        action: {type: string, enum: [silence_created, silence_ended, alert_acknowledged, phase_pinned, existing_pinned, phase_unpinned, existing_unpinned, hold_placed, hold_tripped, hold_observed, hold_released, budget_granted, budget_ended, erasure_requested, erasure_applied, erasure_finished, reports_removed, backup_taken], description: What it did.}
        comment: {type: string, description: Why.}
        silence_id: {type: string, description: The silence that it set or ended.}
        alert_id: {type: string, description: The alert that it acknowledged.}
        rule: {type: string, description: "That silence's pattern of rules, or that alert's rule."}
        until: {type: string, format: date-time, description: That silence's end.}
        phase: {type: string, enum: [exploration, settling, steady, auto], description: The phase that it pinned.}
        pins: {type: integer, minimum: 0, description: How many pins it set or removed.}
        hold_id: {type: string, description: 'The hold or budget that it made or ended. With it, service and agent_id are exact names.'}
        principal: {type: string, description: The principal that was held or erased.}
        budget: {type: integer, minimum: 0, description: 'The budget that was granted, or spent.'}

    ChangeList:
      type: object
      description: Changes.
      required: [changes]
      properties:
        changes: {type: array, items: {$ref: '#/components/schemas/Change'}, description: Newest first.}

    Delivery:
      type: object
      description: How one message to one receiver has fared.
      required: [id, receiver, type, title, alert_ids, created_at, status, attempts, last_attempt_at, http_status, error]
      properties:
        id: {type: string, description: 'Its id, which is also its webhook-id.'}
        receiver: {type: string, description: The receiver's name.}
        type: {type: string, description: The receiver's type.}
        title: {type: string, description: 'What it says, in short.'}
        alert_ids: {type: array, items: {type: string}, description: The alerts in it.}
        created_at: {type: string, format: date-time, description: When it was queued.}
        status: {type: string, enum: [pending, delivered, failed, silenced], description: 'Failed means refused for good or given up, and silenced that a silence came before it was sent.'}
        attempts: {type: integer, minimum: 0, description: How often it was tried.}
        last_attempt_at: {type: string, format: date-time, nullable: true, description: 'When it was last tried, or null.'}
        http_status: {type: integer, minimum: 0, description: "The last answer's status, or 0 without one."}
        error: {type: string, description: 'Why the last attempt failed, or empty.'}

    DeliveriesPage:
      type: object
      description: Deliveries.
      required: [deliveries, next]
      properties:
        deliveries: {type: array, items: {$ref: '#/components/schemas/Delivery'}, description: Newest first.}
        next: {type: string, nullable: true, description: 'The `cursor` of the next page, or null on the last.'}

    TestResult:
      type: object
      description: How a receiver took a test notification.
      required: [receiver, type, status, http_status, error]
      properties:
        receiver: {type: string, description: The receiver's name.}
        type: {type: string, description: Its type.}
        status: {type: string, enum: [delivered, failed], description: The outcome of the one attempt.}
        http_status: {type: integer, minimum: 0, description: "The answer's status, or 0 without one."}
        error: {type: string, description: 'Why it failed, or empty.'}

    TestResults:
      type: object
      description: The outcome of a test.
      required: [results]
      properties:
        results: {type: array, items: {$ref: '#/components/schemas/TestResult'}, description: One for each receiver.}

    Health:
      type: object
      description: How well this instance is watching.
      required: [status, problems]
      properties:
        status: {type: string, enum: [ok, warning, critical], description: That of the worst problem.}
        problems: {type: array, items: {$ref: '#/components/schemas/Problem'}, description: The critical first.}

    Problem:
      type: object
      description: One way in which agentvitals is failing to watch.
      required: [cause, critical, service, agent_id, summary, suggested_fix]
      properties:
        cause: {type: string, description: 'Its kind, such as disk_low or counting_stalled.'}
        critical: {type: boolean, description: 'Whether no agent is being watched, or none soon will be.'}
        service: {type: string, description: 'Whose numbers are affected, or empty if not just one.'}
        agent_id: {type: string, description: Likewise.}
        summary: {type: string, description: What is incomplete.}
        suggested_fix: {type: string, description: What to do.}

    # The weekly report

    ReportFormat:
      type: string
      description: A format of the report.
      enum: [html, md, csv, json]

    Week:
      type: object
      description: 'An ISO week, or any other range, in a time zone.'
      required: [week, time_zone, from, to]
      properties:
        week: {type: string, description: 'Its name, such as 2026-W52. Empty for a range that was given by from and to.'}
        time_zone: {type: string, description: The zone.}
        from: {type: string, format: date-time, description: Its start.}
        to: {type: string, format: date-time, description: 'Its end, which is left out.'}

    Ownership:
      type: object
      description: 'Who answers for an agent, from `labels` in the configuration.'
      required: [owner, vendor]
      properties:
        owner: {type: string, description: 'Its owner, or empty.'}
        vendor: {type: string, description: 'Its vendor, or empty.'}

    Report:
      type: object
      description: The weekly report.
      allOf: [{$ref: '#/components/schemas/Week'}]
      required: [in_progress, service, agent_id, simulated, generated_at, version, summary, findings, agents, vanished_agents, destructive_routes,
        advice, conduct, coverage, method]
      properties:
        in_progress: {type: boolean, description: Whether the week has yet to end.}
        service: {type: string, description: 'The service that it is limited to, or empty.'}
        agent_id: {type: string, description: 'The agent, pattern or vendor that it is limited to, or empty. With one, it holds nothing of other agents.'}
        simulated: {type: boolean, description: Whether the traffic is the demo's.}
        generated_at: {type: string, format: date-time, description: When it was made.}
        version: {type: string, description: The version of agentvitals that made it.}
        summary: {allOf: [{$ref: '#/components/schemas/ReportSummary'}], description: The week in short.}
        findings: {type: array, items: {$ref: '#/components/schemas/Finding'}, description: 'What was wrong, worst first.'}
        agents: {type: array, items: {$ref: '#/components/schemas/ReportAgent'}, description: Each agent with a request in the week.}
        vanished_agents: {type: array, items: {$ref: '#/components/schemas/VanishedAgent'}, description: 'Those with requests in the week before, and none in this one.'}
        destructive_routes: {type: array, items: {$ref: '#/components/schemas/DestructiveRoute'}, description: 'Real destructive writes, by agent and route.'}
        advice: {type: array, items: {$ref: '#/components/schemas/Advice'}, description: What each owner should change. Empty in a report for a vendor.}
        conduct: {type: array, items: {$ref: '#/components/schemas/Conduct'}, description: What each agent ran into.}
        coverage: {allOf: [{$ref: '#/components/schemas/Coverage'}], description: What the report could not see.}
        method: {allOf: [{$ref: '#/components/schemas/ReportMethod'}], description: What it was judged by.}

    ReportSummary:
      type: object
      description: The week in short.
      required: [cautions, sentences, headlines]
      properties:
        cautions: {type: array, items: {type: string}, description: Why the report is not the whole truth about a real week.}
        sentences: {type: array, items: {type: string}, description: The summary.}
        headlines: {type: array, items: {$ref: '#/components/schemas/Headline'}, description: The main numbers.}

    Headline:
      type: object
      description: One of the main numbers.
      required: [name, value, previous_week, partial]
      properties:
        name: {type: string, description: What it counts.}
        value: {type: integer, minimum: 0, nullable: true, description: 'Its value, or null if unknown.'}
        previous_week: {type: integer, minimum: 0, nullable: true, description: 'Its value in the week before, or null if unknown.'}
        partial: {type: boolean, description: Whether the log of some service does not show it.}

    Finding:
      type: object
      description: A rule that held in the week. The fields of Flag are from when it was worst.
      allOf: [{$ref: '#/components/schemas/Subject'}, {$ref: '#/components/schemas/Ownership'}, {$ref: '#/components/schemas/Flag'}]
      required: [rank, worst_at, state, episodes, silenced, silence_ids, operations, evidence]
      properties:
        rank: {type: integer, minimum: 0, description: 'Its place, from 1.'}
        worst_at: {type: string, format: date-time, description: When it was worst.}
        state: {type: string, enum: [new, continuing, resolved], description: 'Whether it began in the week and is open, was open at both ends, or is over.'}
        episodes: {type: array, items: {$ref: '#/components/schemas/Episode'}, description: 'The times for which an alert was open, in order.'}
        silenced: {type: boolean, description: Whether a silence covered some of them.}
        silence_ids: {type: array, items: {type: string}, description: 'Those silences, which are in method.silences.'}
        operations: {type: array, items: {$ref: '#/components/schemas/OperationCount'}, description: 'The operations that hold most of the requests behind the summary, where its count is kept by operation.'}
        evidence: {type: array, items: {$ref: '#/components/schemas/FindingEvidence'}, description: The latest requests behind the summary that are still stored.}

    Episode:
      type: object
      description: A time for which an alert was open.
      required: [severity, fired_at, resolved_at]
      properties:
        severity: {allOf: [{$ref: '#/components/schemas/Severity'}], description: The highest that it reached.}
        fired_at: {type: string, format: date-time, nullable: true, description: 'Its start, or null if before the week.'}
        resolved_at: {type: string, format: date-time, nullable: true, description: 'Its end, or null if after the week.'}
        resolution: {allOf: [{$ref: '#/components/schemas/Resolution'}], description: Why it ended.}

    FindingEvidence:
      type: object
      description: A request behind a finding.
      required: [time, request_id, method, route, operation, outcome, status, error_code]
      properties:
        operation: {type: string, description: What was asked.}
        outcome: {type: string, enum: [succeeded, failed, uncertain], description: How it ended.}
        time: {type: string, format: date-time, description: 'When it was made, as the log stamps it.'}
        request_id: {type: string, description: 'Its id, or empty.'}
        method: {type: string, description: Its HTTP method.}
        route: {type: string, description: Its route.}
        status: {type: integer, minimum: 0, description: 'Its status, or 0 for no response.'}
        error_code: {type: string, description: "The API's error code, or empty."}

    ReportAgent:
      type: object
      description: 'An Agent over the week. A number that is read from the requests is null if those have expired, or lack a field that it needs.'
      allOf: [{$ref: '#/components/schemas/Agent'}, {$ref: '#/components/schemas/Ownership'}]
      required: [new, previous_week, days, tokenless_destructive_writes, unresolved_writes, keys_with_different_bodies, principal_count, principals]
      properties:
        new: {type: boolean, description: Whether its first request ever was in this week.}
        previous_week: {allOf: [{$ref: '#/components/schemas/PreviousWeek'}], nullable: true, description: 'Its counts in the week before, or null.'}
        days: {type: array, items: {$ref: '#/components/schemas/Day'}, description: Its dry-run share by day.}
        tokenless_destructive_writes: {type: integer, minimum: 0, nullable: true, description: 'Destructive writes with no token, on routes that ask for one.'}
        unresolved_writes: {type: integer, minimum: 0, nullable: true, description: Writes that it left in doubt or half done.}
        keys_with_different_bodies: {type: integer, minimum: 0, nullable: true, description: Idempotency keys that it sent with more than one body.}
        principal_count: {type: integer, minimum: 0, nullable: true, description: How many accounts used its id.}
        principals: {type: array, items: {type: string}, description: The first few of them.}

    PreviousWeek:
      type: object
      description: An agent's counts in the week before.
      allOf: [{$ref: '#/components/schemas/Counts'}]

    Day:
      type: object
      description: An agent's dry-run share on one day.
      required: [date, writes, dry_runs, out_of, phase, band]
      properties:
        date: {type: string, description: "The date, in the report's time zone."}
        writes: {type: integer, minimum: 0, description: Its writes.}
        dry_runs: {type: integer, minimum: 0, description: The numerator of the share.}
        out_of: {type: integer, minimum: 0, description: Its denominator.}
        phase: {allOf: [{$ref: '#/components/schemas/Phase'}], description: The phase at the day's end.}
        band: {allOf: [{$ref: '#/components/schemas/Band'}], description: The band then.}

    VanishedAgent:
      type: object
      description: An agent that has stopped calling.
      allOf: [{$ref: '#/components/schemas/AgentKey'}, {$ref: '#/components/schemas/Ownership'}]
      required: [previous_requests]
      properties:
        previous_requests: {type: integer, minimum: 0, description: Its requests in the week before.}

    DestructiveRoute:
      type: object
      description: An agent's real destructive writes of one operation.
      allOf: [{$ref: '#/components/schemas/AgentKey'}]
      required: [operation, method, route, writes, succeeded, tokens]
      properties:
        operation: {type: string, description: The operation. Empty in the sum of those past an agent's first 20.}
        method: {type: string, description: 'Its method, if it has one.'}
        route: {type: string, description: 'Its route, if it has one.'}
        writes: {type: integer, minimum: 0, description: How many it made.}
        succeeded: {type: integer, minimum: 0, description: How many succeeded.}
        tokens: {allOf: [{$ref: '#/components/schemas/RouteTokens'}], nullable: true, description: Null unless the log shows both steps of a confirmation.}

    RouteTokens:
      type: object
      description: Confirmation tokens on a route.
      required: [asked, issued, presented, tokenless, last_tokenless]
      properties:
        asked: {type: boolean, description: 'Whether some caller was issued a token on the route, or presented one.'}
        issued: {type: integer, minimum: 0, description: Writes that were issued a token.}
        presented: {type: integer, minimum: 0, description: Writes that presented one.}
        tokenless: {type: integer, minimum: 0, description: 'Writes that did neither, although the route asks for a token.'}
        last_tokenless: {type: string, format: date-time, nullable: true, description: 'The latest of those, or null.'}

    Coverage:
      type: object
      description: What a report could not see.
      required: [services, failed_deliveries, too_little_data, uncounted_agents, requests_expired, counts_kept_from, previous_week_partial]
      properties:
        services: {type: array, items: {$ref: '#/components/schemas/ServiceCoverage'}, description: Each service's log. Empty in the report of one agent.}
        failed_deliveries: {type: array, items: {$ref: '#/components/schemas/Delivery'}, description: Messages that were given up on. Empty in the report of one agent.}
        too_little_data: {type: array, items: {$ref: '#/components/schemas/AgentKey'}, description: The agents that on no day made enough writes to judge.}
        uncounted_agents: {type: integer, minimum: 0, description: How many agents have requests of the week that are not yet counted.}
        requests_expired: {type: boolean, description: Whether retention has taken some of the week's requests.}
        counts_kept_from: {type: string, format: date-time, nullable: true, description: Set if retention has taken counts from this week or the one before.}
        previous_week_partial: {type: boolean, description: Whether the logs began after the first day of the week before.}

    ServiceCoverage:
      type: object
      description: How complete a service's log was.
      required: [service, hours, hours_without_logs, gaps, rejected_lines, skipped_lines, writes_without_agent_id]
      properties:
        service: {type: string, description: The service.}
        hours: {type: integer, minimum: 0, description: How many hours of the week have passed.}
        hours_without_logs: {type: integer, minimum: 0, description: How many had no line at all.}
        gaps: {type: array, items: {$ref: '#/components/schemas/Range'}, description: The runs of such hours.}
        rejected_lines: {type: integer, minimum: 0, description: Lines that could not be used.}
        skipped_lines: {type: integer, minimum: 0, description: Lines with no agent id.}
        writes_without_agent_id: {type: integer, minimum: 0, description: The writes among them.}

    ReportMethod:
      type: object
      description: 'What a report was judged by, as of when it was made.'
      required: [thresholds, numbers, overrides, pins, silences, changes, alerts_not_reproduced]
      properties:
        thresholds: {type: array, items: {$ref: '#/components/schemas/Thresholds'}, description: Each service's thresholds.}
        numbers: {allOf: [{$ref: '#/components/schemas/Durations'}], description: The durations in the definitions of the counts.}
        overrides: {type: array, items: {$ref: '#/components/schemas/Override'}, description: What differs for some agents.}
        pins: {type: array, items: {$ref: '#/components/schemas/ReportPin'}, description: The pins.}
        silences: {type: array, items: {$ref: '#/components/schemas/Silence'}, description: The silences that were in force at some time in the week.}
        changes: {type: array, items: {$ref: '#/components/schemas/Change'}, description: The changes made in the week.}
        alerts_not_reproduced: {type: array, items: {$ref: '#/components/schemas/Alert'}, description: 'Alerts of the week that are no finding, or a milder one, since logs came late or a threshold or pin changed.'}

    ReportPin:
      type: object
      description: 'A Pin, or the pins of many existing agents as one.'
      allOf: [{$ref: '#/components/schemas/Pin'}]
      properties:
        existing_agents: {type: integer, minimum: 0, description: How many existing agents it stands for.}

    Override:
      type: object
      description: Changes thresholds for the agents in its scope.
      allOf: [{$ref: '#/components/schemas/Scope'}]
      required: [settings]
      properties:
        settings: {type: object, additionalProperties: true, description: The keys of Thresholds that it changes.}

    Durations:
      type: object
      description: 'The durations in the definitions of the counts, each such as 5m or 1d.'
      required: [look_back, attempt_window, retry_gap, duplicate_window, token_lifetime, unresolved_after]
      properties:
        look_back: {type: string, description: How long a token or an idempotency key is remembered.}
        attempt_window: {type: string, description: How far back a previous attempt can lie.}
        retry_gap: {type: string, description: The longest pause after a failure at which a repeat is taken for a retry.}
        duplicate_window: {type: string, description: How soon after a success the same write is a duplicate.}
        token_lifetime: {type: string, description: The age past which a refused token is taken to have expired.}
        unresolved_after: {type: string, description: How long an agent has to settle an uncertain write.}

    Thresholds:
      type: object
      description: What a service's agents are judged by. A duration is text such as 15m or 7d.
      required: [service, settling_at, steady_at, new_service_for, bands, dry_run_basis, min_writes, windows, resolve_after, rules]
      properties:
        service: {type: string, description: The service.}
        settling_at: {type: string, description: The age at which exploration ends.}
        steady_at: {type: string, description: The age at which settling ends.}
        new_service_for: {type: string, description: How long after a service's first request a new agent may be an old one.}
        bands: {allOf: [{$ref: '#/components/schemas/Bands'}], description: Each phase's band.}
        dry_run_basis: {allOf: [{$ref: '#/components/schemas/Basis'}], description: What dry runs are a share of.}
        min_writes: {type: integer, minimum: 0, description: How many writes it takes to judge that share.}
        windows: {allOf: [{$ref: '#/components/schemas/Windows'}], description: The spans that the rules look at.}
        resolve_after: {type: string, description: How long a flag must be gone for its alert to resolve.}
        rules: {allOf: [{$ref: '#/components/schemas/RuleSettings'}], description: Each rule's settings.}

    Bands:
      type: object
      description: Each phase's band.
      required: [exploration, settling, steady]
      properties:
        exploration: {allOf: [{$ref: '#/components/schemas/Band'}], description: While exploring.}
        settling: {allOf: [{$ref: '#/components/schemas/Band'}], description: While settling.}
        steady: {allOf: [{$ref: '#/components/schemas/Band'}], description: Once steady.}

    Windows:
      type: object
      description: The two spans that the rules look at.
      required: [long, short, long_z, short_z, warning_margin]
      properties:
        long: {type: string, description: The longer.}
        short: {type: string, description: The shorter.}
        long_z: {type: number, description: The score that makes a share critical over the longer.}
        short_z: {type: number, description: The same over the shorter.}
        warning_margin: {type: number, description: How much lower a score makes a warning.}

    StoredReport:
      type: object
      description: A report as it was stored when its week had ended.
      allOf: [{$ref: '#/components/schemas/Week'}]
      required: [generated_at, summary, files]
      properties:
        generated_at: {type: string, format: date-time, description: When it was made.}
        summary: {type: string, description: The week in short.}
        files: {type: array, items: {$ref: '#/components/schemas/StoredFile'}, description: One for each format.}

    StoredFile:
      type: object
      description: One format of a stored report.
      required: [format, bytes, sha256, url]
      properties:
        format: {allOf: [{$ref: '#/components/schemas/ReportFormat'}], description: Which.}
        bytes: {type: integer, minimum: 0, description: Its size.}
        sha256: {type: string, description: 'Its digest, in hexadecimal.'}
        url: {type: string, description: Its path on the service.}

    ReportsPage:
      type: object
      description: The stored reports.
      required: [reports]
      properties:
        reports: {type: array, items: {$ref: '#/components/schemas/StoredReport'}, description: Newest first.}
