version: 1
policy:
  - match: {name: orders}
    require_checks: [row_count]
    effects: {check_warned: note}
    ttl: 30d
consumers:
  export: {needs: [orders], command: ["true"], produces: [web/file], retries: 1}
