-- For each operation, what each of some counts comes to over all agents, and which agents have it.
-- .Of lists those counts, and .Parts is the dimension.
WITH

-- The rows of counts in which most of an agent's unknown ids have no excuse.
guessing AS
(
    SELECT service, agent_id, start
    FROM {{template "range_rows"}}
    WHERE {{filter}} AND {{.Guessed.Part}} > 2 * (0{{range .Guessed.Less}} + {{.}}{{end}})
),

of_agents AS
(
    SELECT
        service,
        agent_id,
        name,
        sum(requests) AS own_requests,
        sumIf(unknown_ids, (service, agent_id, start) GLOBAL IN guessing) AS guesses,
        [{{range $i, $c := .Of}}{{if $i}}, {{end}}sum({{$c}}){{end}}] AS amounts,
        -- Every agent meets a few of these by chance.
        [{{range $i, $c := .Of}}{{if $i}},{{end}}
            {{if eq .String "unknown_ids"}}guesses >= 10 AND guesses * 20 >= own_requests
            {{- else if eq .String "refusals"}}sum(refusals) >= 10 AND sum(refusals) * 5 >= own_requests
            {{- else if eq .String "stale_writes"}}sum(stale_writes) >= 3
            {{- else}}sum({{$c}}) > 0{{end}}{{end}}] AS affected
    FROM {{template "range_parts" .Parts}}
    WHERE {{filter}}
    GROUP BY service, agent_id, name
),

of_counts AS
(
    SELECT
        service,
        name,
        place,
        sum(own_requests) AS all_requests,
        count() AS all_agents,
        sum(amount) AS total,
        countIf(is_affected) AS agents,
        groupArraySortedIf({named:UInt8})((-toInt64(amount), toString(agent_id)), is_affected).2 AS names
    FROM of_agents
    ARRAY JOIN amounts AS amount, affected AS is_affected, arrayEnumerate(amounts) AS place
    GROUP BY service, name, place
    HAVING agents > 0
    -- Operations can be endless.
    ORDER BY agents DESC, total DESC, name
    LIMIT {limit:UInt32} BY service, place
)

SELECT service, toString(name) AS operation, place, all_requests, all_agents, total, agents, names FROM of_counts
