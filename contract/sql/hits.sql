-- Some requests of any agent that succeeded on a named operation, or on a route with any text in the place of its id.
SELECT method, route, path, named_operation, stated_target
FROM requests
PREWHERE if({operation:String} != '', named_operation = {operation:String},
    startsWith(route, {before:String}) AND endsWith(route, {after:String})
        AND countSubstrings(route, '/') = {slashes:UInt32})
WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND service = {service:String}
  AND succeeded
LIMIT {limit:UInt32}
