-- The second of the oldest request that is still kept.
SELECT toStartOfSecond(min(time)) AS oldest FROM requests
