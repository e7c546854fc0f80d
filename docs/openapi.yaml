openapi: 3.0.3
info:
  title: Berth
  version: '1'
  description: Order, reserve and account for GPU capacity.
paths:
  /api/v1/advice/:
    get:
      operationId: advice_list
      summary: List orders that would fit a smaller size
      parameters:
      - name: limit
        required: false
        in: query
        description: 'Changes nothing: this list comes on one page.'
        schema:
          type: integer
      tags:
      - GPU use
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedAdviceOutputList'
              example:
                results:
                - gpus: 4
                  held_gpus: 1
                  hourly_saving: '14.40'
                  mig_profile: mig_profile
                  order: 1
                  peak_gpus: 1
                  peak_memory_gib: 1
                  project: research/vision
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/audit/:
    get:
      operationId: audit_list
      summary: Who changed what in the tenants that you administer, newest first
      parameters:
      - in: query
        name: actor
        schema:
          type: string
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: object_type
        schema:
          type: string
      - in: query
        name: organisation
        schema:
          type: string
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      - in: query
        name: since
        schema:
          type: string
          format: date-time
      tags:
      - people
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedAuditEventList'
              example:
                results:
                - action: action
                  actor: actor
                  changes:
                  - after: null
                    before: null
                    field: field
                  id: 1
                  object_id: object_id
                  object_name: object_name
                  object_type: object_type
                  organisation: research
                  project: research/vision
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/availability/:
    get:
      operationId: availability_list
      summary: What is free now
      parameters:
      - name: limit
        required: false
        in: query
        description: 'Changes nothing: this list comes on one page.'
        schema:
          type: integer
      tags:
      - catalogue
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedAvailabilityList'
              example:
                results:
                - free: 1
                  gpu_model: H100-80GB
                  gpus: 4
                  simulated: false
                  site: hall-b
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/budgets/:
    get:
      operationId: budgets_list
      summary: List budgets
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedBudgetFieldsList'
              example:
                results:
                - id: 1
                  limit: '14.40'
                  owner: owner
                  set_by_parent: false
                  set_by_tenant: false
                  slug: nightly
                  top_ups:
                  - added_at: '2030-01-31T09:00:00Z'
                    amount: '14.40'
                    id: 1
                    reference: reference
                  total: '14.40'
                  use:
                    forecast: '14.40'
                    promised: '14.40'
                    runs_out_at: null
                    since: since
                    used: '14.40'
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: budgets_create
      summary: Set a budget
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BudgetFieldsRequest'
            example:
              limit: '14.40'
              owner: owner
              slug: nightly
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BudgetFields'
              example:
                id: 1
                limit: '14.40'
                owner: owner
                set_by_parent: false
                set_by_tenant: false
                slug: nightly
                top_ups:
                - added_at: '2030-01-31T09:00:00Z'
                  amount: '14.40'
                  id: 1
                  reference: reference
                total: '14.40'
                use:
                  forecast: '14.40'
                  promised: '14.40'
                  runs_out_at: null
                  since: since
                  used: '14.40'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/budgets/{id}/:
    get:
      operationId: budgets_retrieve
      summary: Read a budget
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BudgetFields'
              example:
                id: 1
                limit: '14.40'
                owner: owner
                set_by_parent: false
                set_by_tenant: false
                slug: nightly
                top_ups:
                - added_at: '2030-01-31T09:00:00Z'
                  amount: '14.40'
                  id: 1
                  reference: reference
                total: '14.40'
                use:
                  forecast: '14.40'
                  promised: '14.40'
                  runs_out_at: null
                  since: since
                  used: '14.40'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    patch:
      operationId: budgets_partial_update
      summary: Change a budget
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedBudgetChangeRequest'
            example:
              slug: nightly
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BudgetFields'
              example:
                id: 1
                limit: '14.40'
                owner: owner
                set_by_parent: false
                set_by_tenant: false
                slug: nightly
                top_ups:
                - added_at: '2030-01-31T09:00:00Z'
                  amount: '14.40'
                  id: 1
                  reference: reference
                total: '14.40'
                use:
                  forecast: '14.40'
                  promised: '14.40'
                  runs_out_at: null
                  since: since
                  used: '14.40'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    delete:
      operationId: budgets_destroy
      summary: Delete a budget
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      tags:
      - money
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/budgets/{id}/top-ups/:
    post:
      operationId: budgets_top_ups_create
      summary: Top up a budget for a term
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TopUpFieldsRequest'
            example:
              amount: '14.40'
              reference: reference
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BudgetFields'
              example:
                id: 1
                limit: '14.40'
                owner: owner
                set_by_parent: false
                set_by_tenant: false
                slug: nightly
                top_ups:
                - added_at: '2030-01-31T09:00:00Z'
                  amount: '14.40'
                  id: 1
                  reference: reference
                total: '14.40'
                use:
                  forecast: '14.40'
                  promised: '14.40'
                  runs_out_at: null
                  since: since
                  used: '14.40'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/budgets/{id}/top-ups/{top_up}/:
    delete:
      operationId: budgets_top_ups_destroy
      summary: Take a top-up back
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      - in: path
        name: top_up
        schema:
          type: integer
        required: true
      tags:
      - money
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/bundles/:
    get:
      operationId: bundles_list
      summary: List hour bundles
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedBundleFieldsList'
              example:
                results:
                - ends_at: '2030-01-31T17:00:00Z'
                  gpu_hours: 1
                  gpu_hours_left: gpu_hours_left
                  gpu_hours_lost: gpu_hours_lost
                  gpu_hours_used: gpu_hours_used
                  gpu_model: H100-80GB
                  id: 1
                  owner: owner
                  rate: '14.40'
                  slug: nightly
                  starts_at: '2030-01-31T09:00:00Z'
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: bundles_create
      summary: Sell an hour bundle, which is billed at once
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BundleFieldsRequest'
            example:
              ends_at: '2030-01-31T17:00:00Z'
              gpu_hours: 1
              gpu_model: H100-80GB
              owner: owner
              rate: '14.40'
              slug: nightly
              starts_at: '2030-01-31T09:00:00Z'
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BundleFields'
              example:
                ends_at: '2030-01-31T17:00:00Z'
                gpu_hours: 1
                gpu_hours_left: gpu_hours_left
                gpu_hours_lost: gpu_hours_lost
                gpu_hours_used: gpu_hours_used
                gpu_model: H100-80GB
                id: 1
                owner: owner
                rate: '14.40'
                slug: nightly
                starts_at: '2030-01-31T09:00:00Z'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/bundles/{id}/:
    get:
      operationId: bundles_retrieve
      summary: Read an hour bundle
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BundleFields'
              example:
                ends_at: '2030-01-31T17:00:00Z'
                gpu_hours: 1
                gpu_hours_left: gpu_hours_left
                gpu_hours_lost: gpu_hours_lost
                gpu_hours_used: gpu_hours_used
                gpu_model: H100-80GB
                id: 1
                owner: owner
                rate: '14.40'
                slug: nightly
                starts_at: '2030-01-31T09:00:00Z'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/calendar/:
    get:
      operationId: calendar_list
      summary: Free, held and committed GPUs over time
      parameters:
      - in: query
        name: ends_at
        schema:
          type: string
          format: date-time
        description: By default, a week later.
      - name: limit
        required: false
        in: query
        description: 'Changes nothing: this list comes on one page.'
        schema:
          type: integer
      - in: query
        name: starts_at
        schema:
          type: string
          format: date-time
        description: By default, now.
      tags:
      - reservations
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedLaneOutputList'
              example:
                results:
                - gpu_model: H100-80GB
                  gpus: 4
                  periods:
                  - committed: 1
                    ends_at: '2030-01-31T17:00:00Z'
                    free: 1
                    held: 1
                    maintenance: 1
                    starts_at: '2030-01-31T09:00:00Z'
                    yours: 1
                  site: hall-b
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/chains/:
    get:
      operationId: chains_list
      summary: List chains, newest first
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      - in: query
        name: state
        schema:
          type: string
          x-spec-enum-id: 42091c48e3238e9b
          enum:
          - active
          - cancelled
          - failed
          - succeeded
      tags:
      - chains
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedChainList'
              example:
                results:
                - created_by: null
                  id: 1
                  project: research/vision
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: chains_create
      summary: Order a chain, whole or not at all
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - chains
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ChainInputRequest'
            examples:
              Prepare,ThenTrain:
                value:
                  service: gpu-job
                  project: research/vision
                  time_limit_s: 3600
                  steps:
                  - name: prepare
                    gpus: 0
                    command:
                    - sleep
                    - '5'
                    outputs:
                    - data
                  - name: train
                    gpus: 4
                    command:
                    - sleep
                    - '5'
                summary: Prepare, then train
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChainDetail'
              example:
                body: {}
                cost: '14.40'
                created_by: null
                failed_step: null
                id: 1
                project: research/vision
                steps:
                - after:
                  - text
                  ended_at: null
                  name: nightly
                  orders:
                  - 1
                  reason: null
                  started_at: null
                  state: state
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/chains/{id}/:
    get:
      operationId: chains_retrieve
      summary: Read a chain, with its steps
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - chains
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChainDetail'
              example:
                body: {}
                cost: '14.40'
                created_by: null
                failed_step: null
                id: 1
                project: research/vision
                steps:
                - after:
                  - text
                  ended_at: null
                  name: nightly
                  orders:
                  - 1
                  reason: null
                  started_at: null
                  state: state
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/chains/{id}/cancel/:
    post:
      operationId: chains_cancel_create
      summary: Cancel every step that has not ended
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - chains
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChainDetail'
              example:
                body: {}
                cost: '14.40'
                created_by: null
                failed_step: null
                id: 1
                project: research/vision
                steps:
                - after:
                  - text
                  ended_at: null
                  name: nightly
                  orders:
                  - 1
                  reason: null
                  started_at: null
                  state: state
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/chains/{id}/rerun/:
    post:
      operationId: chains_rerun_create
      summary: Run a chain again from the step that failed
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - chains
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RerunInputRequest'
            example:
              from_step: null
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChainDetail'
              example:
                body: {}
                cost: '14.40'
                created_by: null
                failed_step: null
                id: 1
                project: research/vision
                steps:
                - after:
                  - text
                  ended_at: null
                  name: nightly
                  orders:
                  - 1
                  reason: null
                  started_at: null
                  state: state
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/chains/quote/:
    post:
      operationId: chains_quote_create
      description: It changes nothing. A chain that would be refused gets the same
        refusal here.
      summary: Price a chain, and estimate its end
      tags:
      - chains
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ChainInputRequest'
            examples:
              Prepare,ThenTrain:
                value:
                  service: gpu-job
                  project: research/vision
                  time_limit_s: 3600
                  steps:
                  - name: prepare
                    gpus: 0
                    command:
                    - sleep
                    - '5'
                    outputs:
                    - data
                  - name: train
                    gpus: 4
                    command:
                    - sleep
                    - '5'
                summary: Prepare, then train
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChainQuoteOutput'
              example:
                estimated_end: null
                estimated_start: null
                max_cost: '14.40'
                needs_approval: false
                reason: null
                steps:
                - estimated_end: null
                  estimated_start: null
                  gpu_model: H100-80GB
                  gpus: 4
                  hourly_price: '14.40'
                  jobs: 1
                  max_cost: '14.40'
                  name: nightly
                  plan: plan
                  replicas: 1
                  site: hall-b
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/chargeback/{period}/{name}.csv:
    get:
      operationId: chargeback_.csv_retrieve
      summary: Download one of a month's files
      parameters:
      - in: query
        name: cost_centre
        schema:
          type: string
      - in: query
        name: dialect
        schema:
          type: string
          enum:
          - excel
          - excel-semicolon
          - plain
      - in: path
        name: name
        schema:
          type: string
          enum:
          - focus
          - journal
          - lines
          - summary
        required: true
      - in: query
        name: organisation
        schema:
          type: string
      - in: path
        name: period
        schema:
          type: string
        description: A month, as YYYY-MM.
        required: true
      - in: query
        name: project
        schema:
          type: string
      tags:
      - chargeback
      security:
      - token: []
      responses:
        '200':
          content:
            text/csv:
              schema:
                type: string
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/chargeback/{period}/close/:
    post:
      operationId: chargeback_close_create
      summary: Close a month, and issue its statements
      parameters:
      - in: path
        name: period
        schema:
          type: string
        description: A month, as YYYY-MM.
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - chargeback
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Closing'
              example:
                results:
                - currency: USD
                  issued_at: '2030-01-31T09:00:00Z'
                  number: number
                  organisation: research
                  period: 2030-01
                  showback: false
                  total: '14.40'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/charges/:
    get:
      operationId: charges_list
      summary: List one-off charges
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedChargeOutputList'
              example:
                results:
                - amount: '14.40'
                  line: 1
                  owner: owner
                  period: 2030-01
                  posted_at: '2030-01-31T09:00:00Z'
                  reason: reason
                  reversal: null
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: charges_create
      summary: Post a one-off charge
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ChargeInputRequest'
            example:
              amount: '14.40'
              key: key
              owner: owner
              reason: reason
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PostingOutput'
              example:
                amount: '14.40'
                line: 1
                period: 2030-01
          description: ''
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PostingOutput'
              example:
                amount: '14.40'
                line: 1
                period: 2030-01
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/charges/{id}/reverse/:
    post:
      operationId: charges_reverse_create
      summary: Reverse a one-off charge
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReversalInputRequest'
            example:
              reason: reason
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PostingOutput'
              example:
                amount: '14.40'
                line: 1
                period: 2030-01
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/charges/preview/:
    post:
      operationId: charges_preview_create
      summary: Preview a one-off charge
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ChargeInputRequest'
            example:
              amount: '14.40'
              key: key
              owner: owner
              reason: reason
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PreviewOutput'
              example:
                effects:
                - text
                notices: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/commitments/:
    get:
      operationId: commitments_list
      summary: List commitments
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedCommitmentFieldsList'
              example:
                results:
                - ends_at: '2030-01-31T17:00:00Z'
                  gpu_model: H100-80GB
                  gpus: 4
                  id: 1
                  note: note
                  organisation: research
                  project: research/vision
                  rate: '14.40'
                  site: hall-b
                  slug: nightly
                  starts_at: '2030-01-31T09:00:00Z'
                  status: status
                  use:
                    unused_cost: '14.40'
                    unused_hours: '14.40'
                    used_cost: '14.40'
                    used_hours: '14.40'
                    utilisation: null
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: commitments_create
      summary: Request or sell a commitment
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CommitmentInputRequest'
            example:
              ends_at: '2030-01-31T17:00:00Z'
              gpu_model: H100-80GB
              gpus: 4
              project: research/vision
              site: hall-b
              slug: nightly
              starts_at: '2030-01-31T09:00:00Z'
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CommitmentFields'
              example:
                ends_at: '2030-01-31T17:00:00Z'
                gpu_model: H100-80GB
                gpus: 4
                id: 1
                note: note
                organisation: research
                project: research/vision
                rate: '14.40'
                site: hall-b
                slug: nightly
                starts_at: '2030-01-31T09:00:00Z'
                status: status
                use:
                  unused_cost: '14.40'
                  unused_hours: '14.40'
                  used_cost: '14.40'
                  used_hours: '14.40'
                  utilisation: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/commitments/{id}/:
    get:
      operationId: commitments_retrieve
      summary: Read a commitment
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CommitmentFields'
              example:
                ends_at: '2030-01-31T17:00:00Z'
                gpu_model: H100-80GB
                gpus: 4
                id: 1
                note: note
                organisation: research
                project: research/vision
                rate: '14.40'
                site: hall-b
                slug: nightly
                starts_at: '2030-01-31T09:00:00Z'
                status: status
                use:
                  unused_cost: '14.40'
                  unused_hours: '14.40'
                  used_cost: '14.40'
                  used_hours: '14.40'
                  utilisation: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/commitments/{id}/approve/:
    post:
      operationId: commitments_approve_create
      summary: Approve a requested commitment
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ApprovalInputRequest'
            example:
              rate: '14.40'
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CommitmentFields'
              example:
                ends_at: '2030-01-31T17:00:00Z'
                gpu_model: H100-80GB
                gpus: 4
                id: 1
                note: note
                organisation: research
                project: research/vision
                rate: '14.40'
                site: hall-b
                slug: nightly
                starts_at: '2030-01-31T09:00:00Z'
                status: status
                use:
                  unused_cost: '14.40'
                  unused_hours: '14.40'
                  used_cost: '14.40'
                  used_hours: '14.40'
                  utilisation: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/commitments/{id}/reject/:
    post:
      operationId: commitments_reject_create
      summary: Reject a requested commitment
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RejectionInputRequest'
            example:
              note: note
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CommitmentFields'
              example:
                ends_at: '2030-01-31T17:00:00Z'
                gpu_model: H100-80GB
                gpus: 4
                id: 1
                note: note
                organisation: research
                project: research/vision
                rate: '14.40'
                site: hall-b
                slug: nightly
                starts_at: '2030-01-31T09:00:00Z'
                status: status
                use:
                  unused_cost: '14.40'
                  unused_hours: '14.40'
                  used_cost: '14.40'
                  used_hours: '14.40'
                  utilisation: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/commitments/{id}/withdraw/:
    post:
      operationId: commitments_withdraw_create
      summary: Withdraw a request for a commitment
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CommitmentFields'
              example:
                ends_at: '2030-01-31T17:00:00Z'
                gpu_model: H100-80GB
                gpus: 4
                id: 1
                note: note
                organisation: research
                project: research/vision
                rate: '14.40'
                site: hall-b
                slug: nightly
                starts_at: '2030-01-31T09:00:00Z'
                status: status
                use:
                  unused_cost: '14.40'
                  unused_hours: '14.40'
                  used_cost: '14.40'
                  used_hours: '14.40'
                  utilisation: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/costs/:
    get:
      operationId: costs_retrieve
      summary: Report cost, use and waste over any days
      parameters:
      - in: query
        name: by
        schema:
          type: string
          default: project
        description: Up to 4 of organisation, department, project, user, cost_centre,
          service, site, model, plan, order and tag:KEY, with commas between them.
      - in: query
        name: from
        schema:
          type: string
        description: 'In place of period: the first day, as 2027-03-01, in the billing
          zone. An ISO 8601 time stands for its whole day. By default, the first of
          the last day''s month.'
      - in: query
        name: owner
        schema:
          type: string
        description: An organisation, or a project as research/vision, with all that
          is below it.
      - in: query
        name: period
        schema:
          type: string
          default: this-month
        description: A month as YYYY-MM, days as YYYY-MM-DD..YYYY-MM-DD, or one of
          this-week, last-week, this-month, last-month, last-30-days, this-year, last-year.
      - in: query
        name: sort
        schema:
          type: string
          enum:
          - allocated
          - cost
          - energy
          - failures
          - idle
          - idle-cost
          - preemptions
          default: cost
        description: The largest comes first.
      - in: query
        name: to
        schema:
          type: string
        description: 'A date is the last day, and is included: 2027-03-31 ends March.
          An ISO 8601 time is excluded: 2027-04-01T00:00 ends March too. Any time
          but the billing zone''s midnight takes in its whole day. By default, today.'
      - in: query
        name: where
        schema:
          type: array
          items:
            type: string
        description: A grouping and one of its keys, as user=ann or tag:grant=g-17.
          Rows must meet them all.
        explode: true
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CostsOutput'
              example:
                currency: USD
                from: '2030-01-31'
                next: null
                period: 2030-01
                results:
                - allocated_gpu_hours: allocated_gpu_hours
                  amount: '14.40'
                  completed: 1
                  cost_per_completed_job: '14.40'
                  energy_kwh: null
                  failures: 1
                  gpu_hours: gpu_hours
                  idle_cost: '14.40'
                  idle_gpu_hours: null
                  keys: {}
                  name: nightly
                  preemptions: 1
                  runs: 1
                  unfinished_cost: '14.40'
                  unmeasured_gpu_hours: unmeasured_gpu_hours
                  unused_cost: '14.40'
                  unused_gpu_hours: unused_gpu_hours
                  used_gpu_hours: null
                  wait_median_s: null
                  wait_p95_s: null
                to: '2030-01-31'
                total: '14.40'
                totals:
                  allocated_gpu_hours: allocated_gpu_hours
                  amount: '14.40'
                  completed: 1
                  cost_per_completed_job: '14.40'
                  energy_kwh: null
                  failures: 1
                  gpu_hours: gpu_hours
                  idle_cost: '14.40'
                  idle_gpu_hours: null
                  preemptions: 1
                  runs: 1
                  unfinished_cost: '14.40'
                  unmeasured_gpu_hours: unmeasured_gpu_hours
                  unused_cost: '14.40'
                  unused_gpu_hours: unused_gpu_hours
                  used_gpu_hours: null
                  wait_median_s: null
                  wait_p95_s: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/costs/report.csv:
    get:
      operationId: costs_report.csv_retrieve
      summary: Download a report as CSV
      parameters:
      - in: query
        name: by
        schema:
          type: string
          default: project
        description: Up to 4 of organisation, department, project, user, cost_centre,
          service, site, model, plan, order and tag:KEY, with commas between them.
      - in: query
        name: dialect
        schema:
          type: string
          enum:
          - excel
          - excel-semicolon
          - plain
      - in: query
        name: from
        schema:
          type: string
        description: 'In place of period: the first day, as 2027-03-01, in the billing
          zone. An ISO 8601 time stands for its whole day. By default, the first of
          the last day''s month.'
      - in: query
        name: owner
        schema:
          type: string
        description: An organisation, or a project as research/vision, with all that
          is below it.
      - in: query
        name: period
        schema:
          type: string
          default: this-month
        description: A month as YYYY-MM, days as YYYY-MM-DD..YYYY-MM-DD, or one of
          this-week, last-week, this-month, last-month, last-30-days, this-year, last-year.
      - in: query
        name: sort
        schema:
          type: string
          enum:
          - allocated
          - cost
          - energy
          - failures
          - idle
          - idle-cost
          - preemptions
          default: cost
        description: The largest comes first.
      - in: query
        name: to
        schema:
          type: string
        description: 'A date is the last day, and is included: 2027-03-31 ends March.
          An ISO 8601 time is excluded: 2027-04-01T00:00 ends March too. Any time
          but the billing zone''s midnight takes in its whole day. By default, today.'
      - in: query
        name: where
        schema:
          type: array
          items:
            type: string
        description: A grouping and one of its keys, as user=ann or tag:grant=g-17.
          Rows must meet them all.
        explode: true
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            text/csv:
              schema:
                type: string
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/credits/:
    get:
      operationId: credits_list
      summary: List credits
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedCreditOutputList'
              example:
                results:
                - amount: '14.40'
                  cause: null
                  line: 1
                  owner: owner
                  period: 2030-01
                  posted_at: '2030-01-31T09:00:00Z'
                  reason: reason
                  reversal: null
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: credits_create
      summary: Post a credit
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreditInputRequest'
            example:
              amount: '14.40'
              key: key
              owner: owner
              reason: reason
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PostingOutput'
              example:
                amount: '14.40'
                line: 1
                period: 2030-01
          description: ''
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PostingOutput'
              example:
                amount: '14.40'
                line: 1
                period: 2030-01
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/credits/{id}/reverse/:
    post:
      operationId: credits_reverse_create
      summary: Reverse a credit
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReversalInputRequest'
            example:
              reason: reason
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PostingOutput'
              example:
                amount: '14.40'
                line: 1
                period: 2030-01
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/credits/preview/:
    post:
      operationId: credits_preview_create
      summary: Preview a credit
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreditInputRequest'
            example:
              amount: '14.40'
              key: key
              owner: owner
              reason: reason
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PreviewOutput'
              example:
                effects:
                - text
                notices: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/estate/:
    get:
      operationId: estate_export
      summary: Export the estate
      tags:
      - estate
      security:
      - token: []
      responses:
        '200':
          content:
            application/yaml:
              schema:
                type: object
                additionalProperties: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: estate_apply
      description: All of it or nothing. It cannot name files, such as a kubeconfig.
      summary: Apply an estate file
      parameters:
      - in: query
        name: dry_run
        schema:
          type: boolean
          default: false
        description: List the changes without making them.
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - estate
      requestBody:
        content:
          application/yaml:
            schema:
              type: string
          application/json:
            schema:
              type: object
              additionalProperties: {}
            example: {}
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Applied'
              example:
                changes:
                - action: create
                  kind: kind
                  name: nightly
                  text: text
                dry_run: false
                notes:
                - text
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/estate/schema/:
    get:
      operationId: estate_schema_retrieve
      summary: The JSON Schema of estate files
      tags:
      - estate
      security:
      - {}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                additionalProperties: {}
              example: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/fleet/:
    get:
      operationId: fleet_list
      summary: Each pool's use and health
      parameters:
      - name: limit
        required: false
        in: query
        description: 'Changes nothing: this list comes on one page.'
        schema:
          type: integer
      tags:
      - operators
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedFleetPoolList'
              example:
                results:
                - backend: backend
                  fault: fault
                  gpu_models:
                  - text
                  gpus: 4
                  gpus_idle: 1
                  gpus_in_use: 1
                  gpus_out_of_service: 1
                  lifecycle: lifecycle
                  nodes: 1
                  site: hall-b
                  slug: nightly
                  unhealthy_nodes: 1
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/gpu-models/:
    get:
      operationId: gpu_models_list
      summary: GPU models, with their vendor and memory
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - catalogue
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedGpuModelList'
              example:
                results:
                - memory_gib: 1
                  mig_profiles:
                  - text
                  name: nightly
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/group-roles/:
    get:
      operationId: group_roles_list
      summary: The roles that the identity provider's groups give
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - people
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedGroupRoleList'
              example:
                results:
                - group: group
                  id: 1
                  organisation: research
                  project: research/vision
                  role: viewer
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: group_roles_create
      summary: Give a group a role
      tags:
      - people
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GroupRoleInputRequest'
            example:
              group: group
              role: viewer
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GroupRole'
              example:
                group: group
                id: 1
                organisation: research
                project: research/vision
                role: viewer
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/group-roles/{id}/:
    delete:
      operationId: group_roles_destroy
      summary: Stop giving a role; members lose it at their next login
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - people
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/hosts/:
    get:
      operationId: hosts_list
      summary: List bare-metal hosts
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - hosts
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedHostOutputList'
              example:
                results:
                - agent: null
                  devices:
                  - health: health
                    index: 1
                  gpu_model: H100-80GB
                  health: health
                  id: 1
                  machine: null
                  name: nightly
                  pool: b-h100
                  unschedulable: unschedulable
                  volumes:
                  - order: 1
                    size_gib: 1
                    state: state
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/hosts/{id}/clean/:
    post:
      operationId: hosts_clean_create
      summary: Clean a machine that is new or that failed
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - hosts
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/hosts/{id}/revoke/:
    post:
      operationId: hosts_revoke_create
      summary: Revoke a host's agent
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - hosts
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/inbox/:
    get:
      operationId: inbox_list
      description: 'At most 20 of each kind: the next appear as these are dealt with.'
      summary: What needs a person
      parameters:
      - name: limit
        required: false
        in: query
        description: 'Changes nothing: this list comes on one page.'
        schema:
          type: integer
      tags:
      - operators
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedInboxItemList'
              example:
                results:
                - detail: detail
                  group: fault
                  id: null
                  kind: kind
                  page: page
                  since: null
                  title: title
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/invitations/:
    get:
      operationId: invitations_list
      summary: Open invitations
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: organisation
        schema:
          type: string
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      tags:
      - people
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedInvitationList'
              example:
                results:
                - email: vision-dev@example.com
                  expires_at: '2030-01-31T09:00:00Z'
                  id: 1
                  invited_by: invited_by
                  organisation: research
                  project: research/vision
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: invitations_create
      summary: Invite someone
      tags:
      - people
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/InvitationInputRequest'
            example:
              email: vision-dev@example.com
              tenant: tenant
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SentInvitation'
              example:
                email: vision-dev@example.com
                expires_at: '2030-01-31T09:00:00Z'
                id: 1
                invited_by: invited_by
                link: null
                organisation: research
                project: research/vision
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/invitations/{id}/:
    delete:
      operationId: invitations_destroy
      summary: Withdraw an invitation
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - people
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/join-tokens/:
    post:
      operationId: join_tokens_create
      summary: Create a join token
      tags:
      - hosts
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/JoinTokenInputRequest'
            example:
              pool: b-h100
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JoinTokenOutput'
              example:
                expires_at: '2030-01-31T09:00:00Z'
                hosts: 1
                token: token
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/maintenance/:
    get:
      operationId: maintenance_list
      summary: List maintenance windows
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - reservations
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedMaintenanceOutputList'
              example:
                results:
                - ends_at: '2030-01-31T17:00:00Z'
                  id: 1
                  nodes:
                  - text
                  reason: reason
                  starts_at: '2030-01-31T09:00:00Z'
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: maintenance_create
      summary: Schedule maintenance (operators)
      tags:
      - reservations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MaintenanceInputRequest'
            example:
              ends_at: '2030-01-31T17:00:00Z'
              pool: b-h100
              reason: reason
              starts_at: '2030-01-31T09:00:00Z'
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MaintenanceOutput'
              example:
                ends_at: '2030-01-31T17:00:00Z'
                id: 1
                nodes:
                - text
                reason: reason
                starts_at: '2030-01-31T09:00:00Z'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/maintenance/{id}/:
    delete:
      operationId: maintenance_destroy
      summary: Call off a maintenance window (operators)
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      tags:
      - reservations
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/maintenance/preview/:
    post:
      operationId: maintenance_preview_create
      summary: Preview a maintenance window (operators)
      tags:
      - reservations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MaintenanceInputRequest'
            example:
              ends_at: '2030-01-31T17:00:00Z'
              pool: b-h100
              reason: reason
              starts_at: '2030-01-31T09:00:00Z'
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PreviewOutput'
              example:
                effects:
                - text
                notices: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/me/:
    get:
      operationId: me_retrieve
      summary: Whose token this is, and their roles
      tags:
      - account
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Me'
              example:
                currency: USD
                memberships:
                - organisation: research
                  project: research/vision
                  role: role
                username: vision-dev
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/members/:
    get:
      operationId: members_list
      summary: Who has which role in your projects
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: organisation
        schema:
          type: string
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      tags:
      - people
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedMemberList'
              example:
                results:
                - from_group: false
                  id: 1
                  organisation: research
                  project: research/vision
                  user: vision-dev
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/members/{id}/:
    put:
      operationId: members_update
      summary: Change a role
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - people
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MemberChangeRequest'
            example:
              role: viewer
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Member'
              example:
                from_group: false
                id: 1
                organisation: research
                project: research/vision
                user: vision-dev
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    delete:
      operationId: members_destroy
      summary: Take a role away; with the last one go the logins and tokens
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - people
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/named-services/:
    get:
      operationId: named_services_list
      summary: Named inference services, each made by the first order of its name
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: name
        schema:
          type: string
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedNamedServiceList'
              example:
                results:
                - id: 1
                  name: nightly
                  project: research/vision
                  public: false
                  url: null
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/named-services/{id}/:
    get:
      operationId: named_services_retrieve
      summary: Read a named service
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NamedService'
              example:
                id: 1
                name: nightly
                project: research/vision
                public: false
                url: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    patch:
      operationId: named_services_partial_update
      summary: Open a named service to all, or close it
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - orders
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedPublicInputRequest'
            example:
              public: false
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NamedService'
              example:
                id: 1
                name: nightly
                project: research/vision
                public: false
                url: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    delete:
      operationId: named_services_destroy
      summary: Delete a name that no order has, with its URL and keys
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - orders
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/nodes/:
    get:
      operationId: nodes_list
      summary: List nodes
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - in: query
        name: gpu_model
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: pool
        schema:
          type: string
      - in: query
        name: q
        schema:
          type: string
        description: Part of a name, or a rack, fabric or clique.
      - in: query
        name: show
        schema:
          type: string
          enum:
          - closed
          - idle
          - in_use
          - retired
          - unhealthy
        description: |+
          Left out, all but the retired.

      - in: query
        name: site
        schema:
          type: string
      tags:
      - operators
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedNodeList'
              example:
                results:
                - architecture: architecture
                  clique: clique
                  cordoned: false
                  cpus: 1
                  dra: false
                  fabric: fabric
                  gpu_model: H100-80GB
                  gpu_product: gpu_product
                  gpus: 4
                  gpus_in_use: 1
                  gpus_unhealthy: 1
                  health: health
                  health_reason: health_reason
                  id: 1
                  lifecycle: lifecycle
                  memory_gib: 1
                  name: nightly
                  pool: b-h100
                  quarantined: false
                  rack: rack
                  state: state
                  unschedulable: unschedulable
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/nodes/{id}/:
    get:
      operationId: nodes_retrieve
      summary: Read a node, with its cards and who has them
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - operators
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NodeDetail'
              example:
                architecture: architecture
                clique: clique
                cordoned: false
                cpus: 1
                devices:
                - health_reason: health_reason
                  id: 1
                  index: 1
                  parts:
                  - mig_profile: mig_profile
                    offset: 1
                    order: 1
                    plan: plan
                    project: research/vision
                    share: 1
                  reservation: null
                  state: idle
                  uuid: uuid
                dra: false
                fabric: fabric
                gpu_model: H100-80GB
                gpu_product: gpu_product
                gpus: 4
                gpus_in_use: 1
                gpus_unhealthy: 1
                health: health
                health_reason: health_reason
                id: 1
                lifecycle: lifecycle
                memory_gib: 1
                name: nightly
                pool: b-h100
                quarantined: false
                rack: rack
                state: state
                unschedulable: unschedulable
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/notifications/:
    get:
      operationId: notifications_list
      summary: Your notifications, newest first
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: topic
        schema:
          type: string
      - in: query
        name: unread
        schema:
          type: boolean
      tags:
      - account
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedNotificationList'
              example:
                results:
                - id: 1
                  subject: subject
                  topic: topic
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/notifications/preferences/:
    get:
      operationId: notifications_preferences_retrieve
      summary: The topics that you have muted
      tags:
      - account
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NotificationPreferences'
              example:
                muted_by_email:
                - started
                muted_in_portal:
                - started
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    put:
      operationId: notifications_preferences_update
      summary: Choose the topics to mute
      tags:
      - account
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NotificationPreferencesRequest'
            example:
              muted_by_email:
              - started
              muted_in_portal:
              - started
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NotificationPreferences'
              example:
                muted_by_email:
                - started
                muted_in_portal:
                - started
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/notifications/read/:
    post:
      operationId: notifications_read_create
      summary: Mark them all as read
      tags:
      - account
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/operations/:
    post:
      operationId: operations_create
      description: All of them or none. The answer says who was there beforehand.
      summary: Drain, cordon, retire or restore pools, nodes or cards
      tags:
      - operators
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OperationInputRequest'
            example:
              operation: cordon
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Operation'
              example:
                capacity:
                - after: 1
                  before: 1
                  committed: 1
                  gpu_model: H100-80GB
                  site: hall-b
                changed: 1
                commitments:
                - 1
                dry_run: false
                effects:
                - text
                networks:
                - 1
                reservations:
                - 1
                running_orders:
                - 1
                stranded_orders:
                - 1
                volumes:
                - 1
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/orders/:
    get:
      operationId: orders_list
      summary: List orders, newest first
      parameters:
      - in: query
        name: chain
        schema:
          type: integer
      - in: query
        name: created_after
        schema:
          type: string
          format: date-time
      - in: query
        name: created_before
        schema:
          type: string
          format: date-time
      - in: query
        name: created_by
        schema:
          type: string
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - in: query
        name: image
        schema:
          type: string
        description: The start of its name.
      - in: query
        name: kind
        schema:
          type: string
          x-spec-enum-id: 8538cffa784316fb
          enum:
          - container
          - inference
          - job
          - machine
          - network
          - notebook
          - vm
          - volume
          - workspace
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: live_since
        schema:
          type: string
          format: date-time
        description: Not ended, or ended after this time.
      - in: query
        name: plan
        schema:
          type: string
          x-spec-enum-id: 37ba38133a04e212
          enum:
          - committed
          - on-demand
          - preemptible
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      - in: query
        name: q
        schema:
          type: string
        description: An id, part of a name, or a username.
      - in: query
        name: reservation
        schema:
          type: integer
      - in: query
        name: restorable
        schema:
          type: boolean
        description: Ended volumes whose data is kept.
      - in: query
        name: service
        schema:
          type: string
      - in: query
        name: state
        schema:
          type: array
          items:
            type: string
            x-spec-enum-id: d13058741d0d6976
            enum:
            - awaiting_approval
            - cancelled
            - ended
            - expired
            - failed
            - live
            - queued
            - rejected
            - running
            - starting
            - stopped
            - stopping
            - succeeded
        description: |+
          States, or the groups `live` and `ended`.

        explode: false
        style: form
      - in: query
        name: sweep
        schema:
          type: string
          format: uuid
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedOrderList'
              example:
                results:
                - after:
                  - 1
                  args:
                  - text
                  command:
                  - sleep
                  - '5'
                  cost: '14.40'
                  cost_tags: {}
                  cpus: 1
                  created_by: null
                  due_at: null
                  env: {}
                  gpu_model: H100-80GB
                  gpu_models:
                  - text
                  gpus: 4
                  id: 1
                  inputs: {}
                  kind: job
                  memory_gib: 1
                  min_gpu_memory_gib: 1
                  mounts: {}
                  network: null
                  outputs:
                  - text
                  placement: null
                  pool: b-h100
                  ports:
                  - 1
                  project: research/vision
                  reason: null
                  replicas: 1
                  restorable_until: null
                  results: null
                  secrets:
                  - text
                  service: gpu-job
                  site: hall-b
                  volumes: {}
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: orders_create
      summary: Place an order
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OrderInputRequest'
            examples:
              AJobOnFourGPUs:
                value:
                  service: gpu-job
                  project: research/vision
                  gpu_model: H100-80GB
                  gpus: 4
                  time_limit_s: 3600
                  image: busybox
                  command:
                  - sleep
                  - '5'
                summary: A job on four GPUs
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/:
    get:
      operationId: orders_retrieve
      summary: Read an order
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    patch:
      operationId: orders_partial_update
      description: All or nothing. An extension that does not fit is a 409 with `most_time_limit_s`.
      summary: Change its time limit, priority or replicas, or roll a service to a
        new revision
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - orders
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedOrderChangeInputRequest'
            examples:
              TwoHoursInAll:
                value:
                  time_limit_s: 7200
                summary: Two hours in all
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/approve/:
    post:
      operationId: orders_approve_create
      summary: Approve an order
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/autoscaling/:
    get:
      operationId: orders_autoscaling_retrieve
      summary: An inference service's autoscaling
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - supply
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReplicaScalingOutput'
              example:
                fault: fault
                max_replicas: 1
                min_replicas: 1
                obstacle: obstacle
                polled_at: null
                queue: null
                replicas: 1
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    put:
      operationId: orders_autoscaling_update
      summary: Set an inference service's autoscaling
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - supply
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReplicaScalingInputRequest'
            example:
              max_replicas: 1
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReplicaScalingOutput'
              example:
                fault: fault
                max_replicas: 1
                min_replicas: 1
                obstacle: obstacle
                polled_at: null
                queue: null
                replicas: 1
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    delete:
      operationId: orders_autoscaling_destroy
      summary: Return an inference service to its baseline
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - supply
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/cancel/:
    post:
      operationId: orders_cancel_create
      summary: Cancel an order
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/connection/:
    get:
      operationId: orders_connection_retrieve
      summary: How to connect; not for viewers
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Connection'
              example:
                endpoints:
                - address: address
                  label: label
                  port: null
                  url: null
                note: null
                token: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/events/:
    get:
      operationId: orders_events_list
      summary: Its history, oldest first
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - name: limit
        required: false
        in: query
        description: 'Changes nothing: this list comes on one page.'
        schema:
          type: integer
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedEventList'
              example:
                results:
                - actor: actor
                  id: 1
                  reason: null
                  to_state: awaiting_approval
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/explanation/:
    get:
      operationId: orders_explanation_retrieve
      summary: Why it waits, or why it runs where it does
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Explanation'
              example:
                order: 1
                passed_over:
                - code: code
                  message: message
                  pool: b-h100
                  site: hall-b
                rank: null
                reason: null
                state: state
                steps:
                - details:
                  - text
                  step: step
                  title: title
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/extension/:
    get:
      operationId: orders_extension_retrieve
      summary: The longest time limit that it can have now
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Extension'
              example:
                most_time_limit_s: 1
                reason: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/front/:
    post:
      operationId: orders_front_create
      summary: Move a waiting order to the front of its tier; for operators
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/FrontInputRequest'
            example:
              reason: reason
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/gpu-use/:
    get:
      operationId: orders_gpu_use_retrieve
      summary: 'An order''s GPUs: allocated beside used'
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - GPU use
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GpuUseOutput'
              example:
                allocated_gpu_hours: 1
                energy_kwh: 1
                measured_gpu_hours: 1
                points:
                - allocated_gpus: 1
                  allocated_memory_gib: 1
                  at: '2030-01-31T09:00:00Z'
                  memory_gib: null
                  power_w: null
                  used_gpus: null
                step_s: 1
                used_gpu_hours: 1
                utilisation: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/idle/:
    get:
      operationId: orders_idle_retrieve
      summary: An order's idle warning; all null if there is none
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - GPU use
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IdleOutput'
              example:
                snoozed_until: null
                snoozes: 1
                stops_at: null
                warned_at: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/kubeconfig/:
    post:
      operationId: orders_kubeconfig_create
      summary: A short-lived kubeconfig for a workspace
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/yaml:
              schema:
                type: string
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/logs/:
    get:
      operationId: orders_logs_retrieve
      summary: The last lines of a replica's output
      parameters:
      - in: query
        name: attempt
        schema:
          type: integer
          minimum: 1
        description: By default, the latest.
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: query
        name: lines
        schema:
          type: integer
          default: 1000
        description: How many of the last lines.
      - in: query
        name: replica
        schema:
          type: integer
          default: 0
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            text/plain:
              schema:
                type: string
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/open/:
    post:
      operationId: orders_open_create
      summary: A link that logs a browser in to one of its ports
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OpenInputRequest'
            example:
              port: 1
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Link'
              example:
                url: url
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/outlook/:
    get:
      operationId: orders_outlook_retrieve
      description: All are null once it no longer waits.
      summary: A waiting order's place, start and remedy
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OutlookOutput'
              example:
                estimated_start: null
                place: null
                remedy: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/pause/:
    post:
      operationId: orders_pause_create
      summary: Keep a waiting order out of the queue
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/preview/:
    post:
      operationId: orders_preview_create
      summary: Say what a change would do and cost
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OrderChangeInputRequest'
            examples:
              TwoHoursInAll:
                value:
                  time_limit_s: 7200
                summary: Two hours in all
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PreviewOutput'
              example:
                effects:
                - text
                notices: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/purge/:
    post:
      operationId: orders_purge_create
      summary: Remove the data of a volume that has ended, for good
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/reject/:
    post:
      operationId: orders_reject_create
      summary: Reject an order
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OrderRejectionInputRequest'
            example:
              note: note
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/release/:
    post:
      operationId: orders_release_create
      summary: Let a paused order join the queue
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/restart/:
    post:
      operationId: orders_restart_create
      summary: Cycle the power of a leased machine
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - GPU use
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/restore/:
    post:
      operationId: orders_restore_create
      summary: Restore a volume that has ended, with its data
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/results/:
    get:
      operationId: orders_results_list
      summary: The files that a job kept, by path
      parameters:
      - in: query
        name: attempt
        schema:
          type: integer
          minimum: 1
        description: By default, the last that kept anything.
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 10000
          minimum: 1
          default: 1000
      - in: query
        name: offset
        schema:
          type: integer
          minimum: 0
          default: 0
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ResultList'
              example:
                next: null
                results:
                - bytes: 1
                  link_to: null
                  modified_at: null
                  path: path
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/resume/:
    post:
      operationId: orders_resume_create
      summary: Queue a stopped order again
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/revisions/:
    get:
      operationId: orders_revisions_list
      summary: What a service ran before
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - name: limit
        required: false
        in: query
        description: 'Changes nothing: this list comes on one page.'
        schema:
          type: integer
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedRevisionList'
              example:
                results:
                - args:
                  - text
                  command:
                  - sleep
                  - '5'
                  env: {}
                  image: busybox
                  number: 1
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/rollback/:
    post:
      operationId: orders_rollback_create
      summary: Roll an inference service back
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RollbackInputRequest'
            example:
              revision: 1
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/snooze/:
    post:
      operationId: orders_snooze_create
      summary: Put off an order's idle stop
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - GPU use
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IdleOutput'
              example:
                snoozed_until: null
                snoozes: 1
                stops_at: null
                warned_at: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/stop/:
    post:
      operationId: orders_stop_create
      summary: Stop a notebook, container or virtual machine, and keep its volumes
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Order'
              example:
                after:
                - 1
                args:
                - text
                command:
                - sleep
                - '5'
                cost: '14.40'
                cost_tags: {}
                cpus: 1
                created_by: null
                due_at: null
                env: {}
                gpu_model: H100-80GB
                gpu_models:
                - text
                gpus: 4
                id: 1
                inputs: {}
                kind: job
                memory_gib: 1
                min_gpu_memory_gib: 1
                mounts: {}
                network: null
                outputs:
                - text
                placement: null
                pool: b-h100
                ports:
                - 1
                project: research/vision
                reason: null
                replicas: 1
                restorable_until: null
                results: null
                secrets:
                - text
                service: gpu-job
                site: hall-b
                volumes: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/organisations/:
    get:
      operationId: organisations_list
      summary: Your organisations
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - projects
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedOrganisationList'
              example:
                results:
                - name: nightly
                  required_tags:
                  - text
                  residency:
                  - text
                  slug: nightly
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/organisations/{organisation}/quota/:
    patch:
      operationId: organisations_quota_partial_update
      description: A limit that is left out stays as it is, and null removes one.
      summary: Set an organisation's per-user quota, or an exception to it
      parameters:
      - in: path
        name: organisation
        schema:
          type: string
        required: true
      tags:
      - projects
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedProjectQuotaInputRequest'
            example:
              gpu_model: H100-80GB
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Quota'
              example:
                cpus: null
                gpu_model: H100-80GB
                gpus: 4
                gpus_set_aside: 1
                gpus_used: 1
                networks: null
                organisation: research
                per_user: false
                project: research/vision
                storage_gib: null
                user: vision-dev
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/organisations/{slug}/suspension/:
    get:
      operationId: organisations_suspension_retrieve
      summary: Read whether an organisation is suspended
      parameters:
      - in: path
        name: slug
        schema:
          type: string
        required: true
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SuspensionFields'
              example:
                is_suspended: false
                reason: reason
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: organisations_suspension_create
      summary: Suspend an organisation
      parameters:
      - in: path
        name: slug
        schema:
          type: string
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SuspensionFieldsRequest'
            example:
              reason: reason
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SuspensionFields'
              example:
                is_suspended: false
                reason: reason
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    delete:
      operationId: organisations_suspension_destroy
      summary: Lift a suspension
      parameters:
      - in: path
        name: slug
        schema:
          type: string
        required: true
      tags:
      - money
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/pools/:
    get:
      operationId: pools_list
      summary: The shared pools, and those dedicated to you
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - catalogue
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedPoolList'
              example:
                results:
                - backend: simulated
                  dedicated_to: null
                  mounts: {}
                  site: hall-b
                  slug: nightly
                  tags:
                  - text
                  workloads:
                  - text
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/pools/{slug}/gpu-use/:
    get:
      operationId: pools_gpu_use_retrieve
      summary: 'A pool''s GPUs: allocated beside used'
      parameters:
      - in: query
        name: hours
        schema:
          type: integer
          maximum: 9600
          minimum: 1
          default: 24
      - in: path
        name: slug
        schema:
          type: string
        required: true
      tags:
      - GPU use
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GpuUseOutput'
              example:
                allocated_gpu_hours: 1
                energy_kwh: 1
                measured_gpu_hours: 1
                points:
                - allocated_gpus: 1
                  allocated_memory_gib: 1
                  at: '2030-01-31T09:00:00Z'
                  memory_gib: null
                  power_w: null
                  used_gpus: null
                step_s: 1
                used_gpu_hours: 1
                utilisation: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/prices/:
    get:
      operationId: prices_list
      summary: List prices, with their history
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedPriceFieldsList'
              example:
                results:
                - id: 1
                  rate: '14.40'
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: prices_create
      summary: Set a price or a discount
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PriceInputRequest'
            example:
              meter: gpu
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PriceFields'
              example:
                id: 1
                rate: '14.40'
          description: ''
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PriceFields'
              example:
                id: 1
                rate: '14.40'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/prices/{id}/:
    get:
      operationId: prices_retrieve
      summary: Read a price
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PriceFields'
              example:
                id: 1
                rate: '14.40'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    delete:
      operationId: prices_destroy
      summary: Withdraw a price that is not yet in force
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      tags:
      - money
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/prices/preview/:
    post:
      operationId: prices_preview_create
      summary: Preview what a price would correct
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PriceInputRequest'
            example:
              meter: gpu
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PreviewOutput'
              example:
                effects:
                - text
                notices: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/projects/:
    get:
      operationId: projects_list
      summary: Your projects
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - projects
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedProjectList'
              example:
                results:
                - organisation: research
                  parent: null
                  path: path
                  required_tags:
                  - text
                  slug: nightly
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: projects_create
      summary: Make a project
      tags:
      - projects
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ProjectInputRequest'
            example:
              organisation: research
              slug: nightly
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Project'
              example:
                organisation: research
                parent: null
                path: path
                required_tags:
                - text
                slug: nightly
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/projects/{organisation}/{project}/gpu-use/:
    get:
      operationId: projects_gpu_use_retrieve
      summary: 'A project''s GPUs: allocated beside used'
      parameters:
      - in: query
        name: hours
        schema:
          type: integer
          maximum: 9600
          minimum: 1
          default: 24
      - in: path
        name: organisation
        schema:
          type: string
        required: true
      - in: path
        name: project
        schema:
          type: string
        required: true
      tags:
      - GPU use
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GpuUseOutput'
              example:
                allocated_gpu_hours: 1
                energy_kwh: 1
                measured_gpu_hours: 1
                points:
                - allocated_gpus: 1
                  allocated_memory_gib: 1
                  at: '2030-01-31T09:00:00Z'
                  memory_gib: null
                  power_w: null
                  used_gpus: null
                step_s: 1
                used_gpu_hours: 1
                utilisation: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/projects/{organisation}/{slug}/:
    get:
      operationId: projects_retrieve
      summary: One project
      parameters:
      - in: path
        name: organisation
        schema:
          type: string
        required: true
      - in: path
        name: slug
        schema:
          type: string
        required: true
      tags:
      - projects
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Project'
              example:
                organisation: research
                parent: null
                path: path
                required_tags:
                - text
                slug: nightly
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    patch:
      operationId: projects_partial_update
      summary: Change, move or archive a project
      parameters:
      - in: path
        name: organisation
        schema:
          type: string
        required: true
      - in: path
        name: slug
        schema:
          type: string
        required: true
      tags:
      - projects
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedProjectChangeRequest'
            example:
              name: nightly
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Project'
              example:
                organisation: research
                parent: null
                path: path
                required_tags:
                - text
                slug: nightly
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/projects/{organisation}/{slug}/preview/:
    post:
      operationId: projects_preview_create
      summary: What moving, ending or archiving a project would do
      parameters:
      - in: path
        name: organisation
        schema:
          type: string
        required: true
      - in: path
        name: slug
        schema:
          type: string
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - projects
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ProjectChangeRequest'
            example:
              name: nightly
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PreviewOutput'
              example:
                effects:
                - text
                notices: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/projects/{organisation}/{slug}/quota/:
    patch:
      operationId: projects_quota_partial_update
      description: A limit that is left out stays as it is, and null removes one.
      summary: Give a project, or each person in it, a part of the quota
      parameters:
      - in: path
        name: organisation
        schema:
          type: string
        required: true
      - in: path
        name: slug
        schema:
          type: string
        required: true
      tags:
      - projects
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedProjectQuotaInputRequest'
            example:
              gpu_model: H100-80GB
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Quota'
              example:
                cpus: null
                gpu_model: H100-80GB
                gpus: 4
                gpus_set_aside: 1
                gpus_used: 1
                networks: null
                organisation: research
                per_user: false
                project: research/vision
                storage_gib: null
                user: vision-dev
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/projects/{organisation}/{slug}/storage/:
    get:
      operationId: projects_storage_retrieve
      summary: What a project's logs, uploads and results take
      parameters:
      - in: path
        name: organisation
        schema:
          type: string
        required: true
      - in: path
        name: slug
        schema:
          type: string
        required: true
      tags:
      - projects
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Storage'
              example:
                by_kind: {}
                items:
                - bytes: 1
                  deletable_bytes: 1
                  kind: kind
                  order: null
                  used_at: '2030-01-31T09:00:00Z'
                limit_bytes: 1
                retention_days: 1
                used_bytes: 1
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    patch:
      operationId: projects_storage_partial_update
      description: Null is the site's default.
      summary: Change a project's storage limit or retention
      parameters:
      - in: path
        name: organisation
        schema:
          type: string
        required: true
      - in: path
        name: slug
        schema:
          type: string
        required: true
      tags:
      - projects
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedStorageChangeRequest'
            example:
              storage_limit_gib: null
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Storage'
              example:
                by_kind: {}
                items:
                - bytes: 1
                  deletable_bytes: 1
                  kind: kind
                  order: null
                  used_at: '2030-01-31T09:00:00Z'
                limit_bytes: 1
                retention_days: 1
                used_bytes: 1
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/projects/{organisation}/{slug}/storage/{kind}/:
    delete:
      operationId: projects_storage_destroy
      summary: Delete logs, uploads or results
      parameters:
      - in: path
        name: kind
        schema:
          type: string
          enum:
          - logs
          - results
          - uploads
        required: true
      - in: query
        name: order
        schema:
          type: array
          items:
            type: integer
            maximum: 9223372036854775807
            minimum: 1
            format: int64
          maxItems: 500
        description: Without one, all that no live order or template needs.
      - in: path
        name: organisation
        schema:
          type: string
        required: true
      - in: path
        name: slug
        schema:
          type: string
        required: true
      tags:
      - projects
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StorageFreed'
              example:
                freed_bytes: 1
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/queue/:
    get:
      operationId: queue_list
      summary: Every waiting order, by rank
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - in: query
        name: gpu_model
        schema:
          type: string
        description: Also orders that list it among several.
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: organisation
        schema:
          type: string
      - in: query
        name: plan
        schema:
          type: string
          x-spec-enum-id: 37ba38133a04e212
          enum:
          - committed
          - on-demand
          - preemptible
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      - in: query
        name: reason
        schema:
          type: string
        description: A reason's code.
      tags:
      - operators
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedWaitingList'
              example:
                results:
                - estimated_start: null
                  fair_share: null
                  gpu_model: H100-80GB
                  gpu_models:
                  - text
                  gpus: 4
                  name: nightly
                  order: 1
                  overdue: false
                  plan: plan
                  project: research/vision
                  queued_at: '2030-01-31T09:00:00Z'
                  rank: null
                  reason: null
                  tier: null
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/quota-changes/:
    post:
      operationId: quota_changes_create
      description: A limit that is left out stays, and null lifts it.
      summary: Set a quota
      tags:
      - operators
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/QuotaChangeInputRequest'
            example:
              tenant: tenant
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/QuotaChange'
              example:
                dry_run: false
                excesses:
                - text
                gpus_over: 1
                gpus_taken: 1
                running_orders:
                - 1
                too_large_orders:
                - 1
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/quota-requests/:
    get:
      operationId: quota_requests_list
      summary: Requests for more quota
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: state
        schema:
          type: string
          x-spec-enum-id: 47593ff5897b8bc9
          enum:
          - declined
          - ended
          - granted
          - pending
          - withdrawn
      tags:
      - projects
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedQuotaRequestList'
              example:
                results:
                - amount: null
                  created_by: null
                  gpu_model: H100-80GB
                  granted: null
                  id: 1
                  organisation: research
                  project: research/vision
                  reason: reason
                  user: vision-dev
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: quota_requests_create
      summary: Ask for more
      tags:
      - projects
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/QuotaRequestInputRequest'
            example:
              amount: 1
              reason: reason
              tenant: tenant
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/QuotaRequest'
              example:
                amount: null
                created_by: null
                gpu_model: H100-80GB
                granted: null
                id: 1
                organisation: research
                project: research/vision
                reason: reason
                user: vision-dev
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/quota-requests/{id}/:
    get:
      operationId: quota_requests_retrieve
      summary: One request
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - projects
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/QuotaRequest'
              example:
                amount: null
                created_by: null
                gpu_model: H100-80GB
                granted: null
                id: 1
                organisation: research
                project: research/vision
                reason: reason
                user: vision-dev
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/quota-requests/{id}/decline/:
    post:
      operationId: quota_requests_decline_create
      summary: Decline it
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - projects
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/QuotaDeclineInputRequest'
            example:
              note: note
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/QuotaRequest'
              example:
                amount: null
                created_by: null
                gpu_model: H100-80GB
                granted: null
                id: 1
                organisation: research
                project: research/vision
                reason: reason
                user: vision-dev
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/quota-requests/{id}/grant/:
    post:
      operationId: quota_requests_grant_create
      summary: Grant it, for good or until a date
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - projects
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/QuotaGrantInputRequest'
            example:
              note: note
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/QuotaRequest'
              example:
                amount: null
                created_by: null
                gpu_model: H100-80GB
                granted: null
                id: 1
                organisation: research
                project: research/vision
                reason: reason
                user: vision-dev
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/quota-requests/{id}/withdraw/:
    post:
      operationId: quota_requests_withdraw_create
      summary: Withdraw it
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - projects
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/QuotaRequest'
              example:
                amount: null
                created_by: null
                gpu_model: H100-80GB
                granted: null
                id: 1
                organisation: research
                project: research/vision
                reason: reason
                user: vision-dev
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/quotas/:
    get:
      operationId: quotas_list
      summary: Your quotas and their use
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - projects
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedQuotaList'
              example:
                results:
                - cpus: null
                  gpu_model: H100-80GB
                  gpus: 4
                  gpus_set_aside: 1
                  gpus_used: 1
                  networks: null
                  organisation: research
                  per_user: false
                  project: research/vision
                  storage_gib: null
                  user: vision-dev
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/quotes/:
    post:
      operationId: quotes_create
      description: It changes nothing. An order that would be refused gets the same
        refusal here.
      summary: Price an order and estimate its start
      tags:
      - orders
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OrderInputRequest'
            examples:
              AJobOnFourGPUs:
                value:
                  service: gpu-job
                  project: research/vision
                  gpu_model: H100-80GB
                  gpus: 4
                  time_limit_s: 3600
                  image: busybox
                  command:
                  - sleep
                  - '5'
                summary: A job on four GPUs
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/QuoteOutput'
              example:
                alternatives:
                - changes: {}
                  commitment_ends_at: null
                  estimated_start: null
                  expected_plan: expected_plan
                  fallback_price: '14.40'
                  gpu_model: H100-80GB
                  gpus: 4
                  hourly_price: '14.40'
                  max_cost: '14.40'
                  plan: plan
                  reason: null
                  replicas: 1
                  simulated: false
                  site: hall-b
                commitment_ends_at: null
                estimated_start: null
                expected_plan: expected_plan
                fallback_price: '14.40'
                gpu_model: H100-80GB
                gpu_models:
                - estimated_start: null
                  gpu_model: H100-80GB
                  hourly_price: '14.40'
                  max_cost: '14.40'
                  reason: null
                  refusal: null
                  site: hall-b
                gpus: 4
                hourly_price: '14.40'
                max_cost: '14.40'
                needs_approval: false
                plan: plan
                reason: null
                replicas: 1
                simulated: false
                site: hall-b
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/reports/:
    get:
      operationId: reports_list
      summary: List your saved reports
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedSavedReportOutputList'
              example:
                results:
                - id: 1
                  mail: mail
                  slug: nightly
                  url: url
                  where:
                  - text
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: reports_create
      summary: Save a report
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SavedReportInputRequest'
            example:
              slug: nightly
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SavedReportOutput'
              example:
                id: 1
                mail: mail
                slug: nightly
                url: url
                where:
                - text
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/reports/{id}/:
    get:
      operationId: reports_retrieve
      summary: Read a saved report
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - money
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SavedReportOutput'
              example:
                id: 1
                mail: mail
                slug: nightly
                url: url
                where:
                - text
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    patch:
      operationId: reports_partial_update
      summary: Change a saved report
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedSavedReportInputRequest'
            example:
              slug: nightly
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SavedReportOutput'
              example:
                id: 1
                mail: mail
                slug: nightly
                url: url
                where:
                - text
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    delete:
      operationId: reports_destroy
      summary: Delete a saved report
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - money
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/reservations/:
    get:
      operationId: reservations_list
      summary: List reservations
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      - in: query
        name: series
        schema:
          type: integer
      - in: query
        name: state
        schema:
          type: array
          items:
            type: string
            x-spec-enum-id: db3c4865e8f532e3
            enum:
            - active
            - awaiting_approval
            - booked
            - cancelled
            - ended
            - no_show
            - rejected
        explode: true
        style: form
      tags:
      - reservations
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedReservationOutputList'
              example:
                results:
                - commitment: null
                  cost:
                    unused: '14.40'
                    used: '14.40'
                    waived:
                    - cause: cause
                      ends_at: '2030-01-31T17:00:00Z'
                      gpus: 4
                      starts_at: '2030-01-31T09:00:00Z'
                    whole: '14.40'
                  ends_at: '2030-01-31T17:00:00Z'
                  free_until: '2030-01-31T09:00:00Z'
                  gpu_model: H100-80GB
                  gpus: 4
                  id: 1
                  nodes:
                  - devices:
                    - 1
                    node: b-01
                  pool: b-h100
                  project: research/vision
                  site: hall-b
                  starts_at: '2030-01-31T09:00:00Z'
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: reservations_create
      description: A series is booked whole or not at all, and the answer is its first
        reservation. A 409 carries `earliest_window`.
      summary: Book a reservation
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - reservations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReservationInputRequest'
            example:
              ends_at: '2030-01-31T17:00:00Z'
              gpus: 4
              project: research/vision
              starts_at: '2030-01-31T09:00:00Z'
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReservationOutput'
              example:
                commitment: null
                cost:
                  unused: '14.40'
                  used: '14.40'
                  waived:
                  - cause: cause
                    ends_at: '2030-01-31T17:00:00Z'
                    gpus: 4
                    starts_at: '2030-01-31T09:00:00Z'
                  whole: '14.40'
                ends_at: '2030-01-31T17:00:00Z'
                free_until: '2030-01-31T09:00:00Z'
                gpu_model: H100-80GB
                gpus: 4
                id: 1
                nodes:
                - devices:
                  - 1
                  node: b-01
                pool: b-h100
                project: research/vision
                site: hall-b
                starts_at: '2030-01-31T09:00:00Z'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/reservations/{id}/:
    get:
      operationId: reservations_retrieve
      summary: Read a reservation
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      tags:
      - reservations
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReservationOutput'
              example:
                commitment: null
                cost:
                  unused: '14.40'
                  used: '14.40'
                  waived:
                  - cause: cause
                    ends_at: '2030-01-31T17:00:00Z'
                    gpus: 4
                    starts_at: '2030-01-31T09:00:00Z'
                  whole: '14.40'
                ends_at: '2030-01-31T17:00:00Z'
                free_until: '2030-01-31T09:00:00Z'
                gpu_model: H100-80GB
                gpus: 4
                id: 1
                nodes:
                - devices:
                  - 1
                  node: b-01
                pool: b-h100
                project: research/vision
                site: hall-b
                starts_at: '2030-01-31T09:00:00Z'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    patch:
      operationId: reservations_partial_update
      summary: Change or extend a reservation
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      tags:
      - reservations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedReservationChangeRequest'
            example:
              project: research/vision
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReservationOutput'
              example:
                commitment: null
                cost:
                  unused: '14.40'
                  used: '14.40'
                  waived:
                  - cause: cause
                    ends_at: '2030-01-31T17:00:00Z'
                    gpus: 4
                    starts_at: '2030-01-31T09:00:00Z'
                  whole: '14.40'
                ends_at: '2030-01-31T17:00:00Z'
                free_until: '2030-01-31T09:00:00Z'
                gpu_model: H100-80GB
                gpus: 4
                id: 1
                nodes:
                - devices:
                  - 1
                  node: b-01
                pool: b-h100
                project: research/vision
                site: hall-b
                starts_at: '2030-01-31T09:00:00Z'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/reservations/{id}/approve/:
    post:
      operationId: reservations_approve_create
      summary: Approve a reservation (operators)
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - reservations
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReservationOutput'
              example:
                commitment: null
                cost:
                  unused: '14.40'
                  used: '14.40'
                  waived:
                  - cause: cause
                    ends_at: '2030-01-31T17:00:00Z'
                    gpus: 4
                    starts_at: '2030-01-31T09:00:00Z'
                  whole: '14.40'
                ends_at: '2030-01-31T17:00:00Z'
                free_until: '2030-01-31T09:00:00Z'
                gpu_model: H100-80GB
                gpus: 4
                id: 1
                nodes:
                - devices:
                  - 1
                  node: b-01
                pool: b-h100
                project: research/vision
                site: hall-b
                starts_at: '2030-01-31T09:00:00Z'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/reservations/{id}/cancel/:
    post:
      operationId: reservations_cancel_create
      summary: Cancel a reservation
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - reservations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CancelInputRequest'
            example:
              note: note
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReservationOutput'
              example:
                commitment: null
                cost:
                  unused: '14.40'
                  used: '14.40'
                  waived:
                  - cause: cause
                    ends_at: '2030-01-31T17:00:00Z'
                    gpus: 4
                    starts_at: '2030-01-31T09:00:00Z'
                  whole: '14.40'
                ends_at: '2030-01-31T17:00:00Z'
                free_until: '2030-01-31T09:00:00Z'
                gpu_model: H100-80GB
                gpus: 4
                id: 1
                nodes:
                - devices:
                  - 1
                  node: b-01
                pool: b-h100
                project: research/vision
                site: hall-b
                starts_at: '2030-01-31T09:00:00Z'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/reservations/{id}/preview/:
    post:
      operationId: reservations_preview_create
      summary: Preview a change to a reservation
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - reservations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedReservationChangeRequest'
            example:
              project: research/vision
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PreviewOutput'
              example:
                effects:
                - text
                notices: {}
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/reservations/{id}/reject/:
    post:
      operationId: reservations_reject_create
      summary: Reject a reservation (operators)
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - reservations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NoteInputRequest'
            example:
              note: note
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReservationOutput'
              example:
                commitment: null
                cost:
                  unused: '14.40'
                  used: '14.40'
                  waived:
                  - cause: cause
                    ends_at: '2030-01-31T17:00:00Z'
                    gpus: 4
                    starts_at: '2030-01-31T09:00:00Z'
                  whole: '14.40'
                ends_at: '2030-01-31T17:00:00Z'
                free_until: '2030-01-31T09:00:00Z'
                gpu_model: H100-80GB
                gpus: 4
                id: 1
                nodes:
                - devices:
                  - 1
                  node: b-01
                pool: b-h100
                project: research/vision
                site: hall-b
                starts_at: '2030-01-31T09:00:00Z'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/reservations/{id}/waive/:
    post:
      operationId: reservations_waive_create
      summary: Waive the charge of a no-show (operators)
      parameters:
      - in: path
        name: id
        schema:
          type: string
          pattern: ^[0-9]{1,18}$
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - reservations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NoteInputRequest'
            example:
              note: note
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReservationOutput'
              example:
                commitment: null
                cost:
                  unused: '14.40'
                  used: '14.40'
                  waived:
                  - cause: cause
                    ends_at: '2030-01-31T17:00:00Z'
                    gpus: 4
                    starts_at: '2030-01-31T09:00:00Z'
                  whole: '14.40'
                ends_at: '2030-01-31T17:00:00Z'
                free_until: '2030-01-31T09:00:00Z'
                gpu_model: H100-80GB
                gpus: 4
                id: 1
                nodes:
                - devices:
                  - 1
                  node: b-01
                pool: b-h100
                project: research/vision
                site: hall-b
                starts_at: '2030-01-31T09:00:00Z'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/reservations/earliest/:
    get:
      operationId: reservations_earliest_retrieve
      summary: Find the earliest window
      parameters:
      - in: query
        name: after
        schema:
          type: string
          format: date-time
        description: By default, now.
      - in: query
        name: commitment
        schema:
          type: string
          nullable: true
          maxLength: 200
        description: The slug of a commitment to draw on.
      - in: query
        name: duration_s
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
        required: true
      - in: query
        name: gpu_model
        schema:
          type: string
          nullable: true
          maxLength: 200
        description: By default, the cheapest eligible model with room.
      - in: query
        name: gpus
        schema:
          type: integer
          maximum: 1000000
          minimum: 1
        description: Whole cards, in one pool.
        required: true
      - in: query
        name: project
        schema:
          type: string
          minLength: 1
          maxLength: 200
        description: As organisation/project.
        required: true
      - in: query
        name: site
        schema:
          type: string
          nullable: true
          maxLength: 200
        description: By default, the cheapest eligible site with room.
      tags:
      - reservations
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WindowOutput'
              example:
                ends_at: '2030-01-31T17:00:00Z'
                gpu_model: H100-80GB
                site: hall-b
                starts_at: '2030-01-31T09:00:00Z'
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/scale-ups/:
    get:
      operationId: scale_ups_list
      summary: List requests for nodes
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - supply
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedScaleUpOutputList'
              example:
                results:
                - id: 1
                  latency_s: null
                  nodes: 1
                  orders:
                  - 1
                  pool: b-h100
                  state: state
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/schedules/:
    get:
      operationId: schedules_list
      summary: List schedules
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      tags:
      - schedules
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedScheduleList'
              example:
                results:
                - cron: cron
                  description: description
                  id: 1
                  name: nightly
                  owner: null
                  paused: null
                  project: research/vision
                  template: 1
                  time_zone: time_zone
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: schedules_create
      summary: Create a schedule
      tags:
      - schedules
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ScheduleInputRequest'
            examples:
              EveryWeekdayNight:
                value:
                  template: 1
                  cron: 30 2 * * MON-FRI
                  time_zone: Europe/Berlin
                summary: Every weekday night
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
              example:
                cron: cron
                description: description
                id: 1
                name: nightly
                owner: null
                paused: null
                project: research/vision
                template: 1
                time_zone: time_zone
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/schedules/{id}/:
    get:
      operationId: schedules_retrieve
      summary: Read a schedule
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - schedules
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
              example:
                cron: cron
                description: description
                id: 1
                name: nightly
                owner: null
                paused: null
                project: research/vision
                template: 1
                time_zone: time_zone
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    patch:
      operationId: schedules_partial_update
      summary: Change a schedule, and become its owner
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - schedules
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedScheduleInputRequest'
            examples:
              EveryWeekdayNight:
                value:
                  template: 1
                  cron: 30 2 * * MON-FRI
                  time_zone: Europe/Berlin
                summary: Every weekday night
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
              example:
                cron: cron
                description: description
                id: 1
                name: nightly
                owner: null
                paused: null
                project: research/vision
                template: 1
                time_zone: time_zone
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    delete:
      operationId: schedules_destroy
      summary: Delete a schedule
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - schedules
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/schedules/{id}/pause/:
    post:
      operationId: schedules_pause_create
      summary: Pause a schedule
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - schedules
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
              example:
                cron: cron
                description: description
                id: 1
                name: nightly
                owner: null
                paused: null
                project: research/vision
                template: 1
                time_zone: time_zone
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/schedules/{id}/resume/:
    post:
      operationId: schedules_resume_create
      summary: Resume a schedule, and become its owner
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - schedules
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
              example:
                cron: cron
                description: description
                id: 1
                name: nightly
                owner: null
                paused: null
                project: research/vision
                template: 1
                time_zone: time_zone
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/schedules/{id}/runs/:
    get:
      operationId: schedules_runs_list
      summary: What became of its due times, newest first
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - schedules
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedScheduleRunList'
              example:
                results:
                - due_at: '2030-01-31T09:00:00Z'
                  id: 1
                  outcome: ordered
                  reason: null
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/secrets/:
    get:
      operationId: secrets_list
      summary: Secrets and registry credentials, without their values
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      tags:
      - projects
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedSecretList'
              example:
                results:
                - id: 1
                  name: nightly
                  project: research/vision
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: secrets_create
      summary: Store a secret, or replace its value
      tags:
      - projects
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SecretInputRequest'
            example:
              name: nightly
              project: research/vision
              value: value
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Secret'
              example:
                id: 1
                name: nightly
                project: research/vision
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/secrets/{id}/:
    delete:
      operationId: secrets_destroy
      summary: Delete a secret that no order uses
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - projects
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/service-accounts/:
    get:
      operationId: service_accounts_list
      summary: Service accounts and their tokens
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: organisation
        schema:
          type: string
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      tags:
      - people
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedServiceAccountList'
              example:
                results:
                - id: 1
                  name: nightly
                  organisation: research
                  project: research/vision
                  tokens:
                  - created_at: '2030-01-31T09:00:00Z'
                    expires_at: '2030-01-31T09:00:00Z'
                    id: 1
                    last_used_at: null
                    name: nightly
                    prefix: prefix
                    project: research/vision
                  username: vision-dev
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: service_accounts_create
      summary: Make a service account
      tags:
      - people
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ServiceAccountInputRequest'
            example:
              name: nightly
              tenant: tenant
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ServiceAccount'
              example:
                id: 1
                name: nightly
                organisation: research
                project: research/vision
                tokens:
                - created_at: '2030-01-31T09:00:00Z'
                  expires_at: '2030-01-31T09:00:00Z'
                  id: 1
                  last_used_at: null
                  name: nightly
                  prefix: prefix
                  project: research/vision
                username: vision-dev
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/service-accounts/{id}/:
    delete:
      operationId: service_accounts_destroy
      summary: Delete a service account and its tokens
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - people
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/service-accounts/{id}/tokens/:
    post:
      operationId: service_accounts_tokens_create
      summary: Make a token for it
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - people
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ServiceTokenInputRequest'
            example:
              name: nightly
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewToken'
              example:
                created_at: '2030-01-31T09:00:00Z'
                expires_at: '2030-01-31T09:00:00Z'
                id: 1
                last_used_at: null
                name: nightly
                prefix: prefix
                project: research/vision
                token: token
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/service-accounts/{id}/tokens/{token_id}/:
    delete:
      operationId: service_accounts_tokens_destroy
      summary: Revoke one of its tokens
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: path
        name: token_id
        schema:
          type: integer
        required: true
      tags:
      - people
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/service-keys/:
    get:
      operationId: service_keys_list
      summary: The keys of named services, without their secrets
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: named_service
        schema:
          type: integer
      tags:
      - orders
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedServiceKeyList'
              example:
                results:
                - created_by: null
                  id: 1
                  name: nightly
                  named_service: 1
                  prefix: prefix
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: service_keys_create
      summary: Create a key that can only call one named service
      tags:
      - orders
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ServiceKeyInputRequest'
            example:
              name: nightly
              named_service: 1
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewServiceKey'
              example:
                created_by: null
                id: 1
                key: key
                name: nightly
                named_service: 1
                prefix: prefix
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/service-keys/{id}/:
    delete:
      operationId: service_keys_destroy
      summary: Revoke a key
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - orders
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/services/:
    get:
      operationId: services_list
      summary: The services approved for your organisations
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - catalogue
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedServiceList'
              example:
                results:
                - allowed_images:
                  - text
                  command:
                  - sleep
                  - '5'
                  cpus_per_gpu: 1
                  default_time_limit_s: null
                  gpu_models:
                  - text
                  gpus:
                  - 1
                  max_time_limit_s: null
                  memory_gib_per_gpu: 1
                  mig_profiles:
                  - text
                  name: nightly
                  order_fields:
                  - text
                  slug: nightly
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/services/{slug}/:
    get:
      operationId: services_retrieve
      summary: Read a service
      parameters:
      - in: path
        name: slug
        schema:
          type: string
        required: true
      tags:
      - catalogue
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Service'
              example:
                allowed_images:
                - text
                command:
                - sleep
                - '5'
                cpus_per_gpu: 1
                default_time_limit_s: null
                gpu_models:
                - text
                gpus:
                - 1
                max_time_limit_s: null
                memory_gib_per_gpu: 1
                mig_profiles:
                - text
                name: nightly
                order_fields:
                - text
                slug: nightly
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/services/{slug}/offers/:
    get:
      operationId: services_offers_list
      summary: Where a project may order it, and at what price
      parameters:
      - in: query
        name: gpu_vendor
        schema:
          type: string
          minLength: 1
          default: ''
          maxLength: 30
        description: As in an order.
      - in: query
        name: image
        schema:
          type: string
          minLength: 1
          default: ''
          maxLength: 500
        description: If it is not the service's.
      - name: limit
        required: false
        in: query
        description: 'Changes nothing: this list comes on one page.'
        schema:
          type: integer
      - in: query
        name: project
        schema:
          type: string
          minLength: 1
        description: As organisation/project.
        required: true
      - in: path
        name: slug
        schema:
          type: string
        required: true
      tags:
      - catalogue
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedOfferList'
              example:
                results:
                - gpu_model: H100-80GB
                  plan: plan
                  price: '14.40'
                  site: hall-b
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/setup/:
    get:
      operationId: setup_list
      summary: The steps to a first order
      parameters:
      - name: limit
        required: false
        in: query
        description: 'Changes nothing: this list comes on one page.'
        schema:
          type: integer
      tags:
      - operators
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedSetupStepList'
              example:
                results:
                - code: code
                  done: false
                  title: title
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/shares/:
    get:
      operationId: shares_list
      summary: Your rows of the share table
      parameters:
      - name: limit
        required: false
        in: query
        description: 'Changes nothing: this list comes on one page.'
        schema:
          type: integer
      tags:
      - projects
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedShareList'
              example:
                results:
                - dominant: dominant
                  entitled: 1
                  factor: 1
                  holding: 1
                  organisation: research
                  past: 1
                  project: research/vision
                  usage: 1
                  weight: 1
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/sign-in-policy/:
    get:
      operationId: sign_in_policy_retrieve
      summary: Who must use an authenticator app
      tags:
      - people
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SignInPolicyFields'
              example:
                require_totp: nobody
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    put:
      operationId: sign_in_policy_update
      summary: Require an authenticator app
      tags:
      - people
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SignInPolicyFieldsRequest'
            example:
              require_totp: nobody
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SignInPolicyFields'
              example:
                require_totp: nobody
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/sites/:
    get:
      operationId: sites_list
      summary: Sites and their residency zones
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - catalogue
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedSiteList'
              example:
                results:
                - country: US
                  name: nightly
                  residency:
                  - text
                  slug: nightly
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/statements/:
    get:
      operationId: statements_list
      summary: List statements
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - chargeback
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedStatementOutputList'
              example:
                results:
                - currency: USD
                  issued_at: '2030-01-31T09:00:00Z'
                  number: number
                  organisation: research
                  period: 2030-01
                  showback: false
                  total: '14.40'
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/supply/:
    get:
      operationId: supply_list
      summary: List the pools that scale or are rented
      parameters:
      - name: limit
        required: false
        in: query
        description: 'Changes nothing: this list comes on one page.'
        schema:
          type: integer
      tags:
      - supply
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedSupplyOutputList'
              example:
                results:
                - autoscaling: null
                  burst: null
                  pool: b-h100
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/supply/{slug}/pause/:
    post:
      operationId: supply_pause_create
      summary: Pause a pool's autoscaling
      parameters:
      - in: path
        name: slug
        schema:
          type: string
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - supply
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/supply/{slug}/resume/:
    post:
      operationId: supply_resume_create
      summary: Resume a pool's autoscaling
      parameters:
      - in: path
        name: slug
        schema:
          type: string
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - supply
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/sweeps/:
    post:
      operationId: sweeps_create
      summary: Place a job for each variant, all or none
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - orders
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SweepInputRequest'
            examples:
              TwoLearningRates:
                value:
                  service: gpu-job
                  project: research/vision
                  gpu_model: H100-80GB
                  gpus: 4
                  time_limit_s: 3600
                  image: busybox
                  command:
                  - sleep
                  - '5'
                  variants:
                  - env:
                      LR: '0.1'
                  - env:
                      LR: '0.01'
                summary: Two learning rates
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Sweep'
              example:
                results:
                - after:
                  - 1
                  args:
                  - text
                  command:
                  - sleep
                  - '5'
                  cost: '14.40'
                  cost_tags: {}
                  cpus: 1
                  created_by: null
                  due_at: null
                  env: {}
                  gpu_model: H100-80GB
                  gpu_models:
                  - text
                  gpus: 4
                  id: 1
                  inputs: {}
                  kind: job
                  memory_gib: 1
                  min_gpu_memory_gib: 1
                  mounts: {}
                  network: null
                  outputs:
                  - text
                  placement: null
                  pool: b-h100
                  ports:
                  - 1
                  project: research/vision
                  reason: null
                  replicas: 1
                  restorable_until: null
                  results: null
                  secrets:
                  - text
                  service: gpu-job
                  site: hall-b
                  volumes: {}
                sweep: 6f1c2d3e-4a5b-4c6d-8e7f-9a0b1c2d3e4f
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/takeover/:
    get:
      operationId: takeover_retrieve
      summary: How clusters and hosts differ from this portal's rows
      tags:
      - fleet
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DifferencesOutput'
              example:
                can_take_over: false
                known_until: null
                pools:
                - due:
                  - 1
                  fault: fault
                  gone:
                  - 1
                  is_anothers: false
                  pool: b-h100
                  unchecked:
                  - text
                  unknown:
                  - name: nightly
                    removal: removal
                standby: standby
                waiting:
                - 1
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: takeover_create
      summary: Take control of clusters and hosts, and fence the portal that had it
      tags:
      - fleet
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DifferencesOutput'
              example:
                can_take_over: false
                known_until: null
                pools:
                - due:
                  - 1
                  fault: fault
                  gone:
                  - 1
                  is_anothers: false
                  pool: b-h100
                  unchecked:
                  - text
                  unknown:
                  - name: nightly
                    removal: removal
                standby: standby
                waiting:
                - 1
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/templates/:
    get:
      operationId: templates_list
      summary: Saved order templates
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      tags:
      - projects
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedTemplateList'
              example:
                results:
                - body: {}
                  id: 1
                  name: nightly
                  project: research/vision
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: templates_create
      summary: Save a template, or replace it
      tags:
      - projects
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TemplateInputRequest'
            example:
              body:
                project: research/vision
                service: gpu-job
              name: nightly
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Template'
              example:
                body: {}
                id: 1
                name: nightly
                project: research/vision
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/templates/{id}/:
    delete:
      operationId: templates_destroy
      summary: Delete a template
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - projects
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/tokens/:
    get:
      operationId: tokens_list
      summary: Your API tokens
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - account
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedTokenList'
              example:
                results:
                - created_at: '2030-01-31T09:00:00Z'
                  expires_at: '2030-01-31T09:00:00Z'
                  id: 1
                  last_used_at: null
                  name: nightly
                  prefix: prefix
                  project: research/vision
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: tokens_create
      summary: Make a token
      tags:
      - account
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TokenInputRequest'
            example:
              name: nightly
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewToken'
              example:
                created_at: '2030-01-31T09:00:00Z'
                expires_at: '2030-01-31T09:00:00Z'
                id: 1
                last_used_at: null
                name: nightly
                prefix: prefix
                project: research/vision
                token: token
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/tokens/{id}/:
    delete:
      operationId: tokens_destroy
      summary: Revoke a token
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - account
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/traces/:
    get:
      operationId: traces_list
      summary: List uploaded traces
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - planning
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedTraceOutputList'
              example:
                results:
                - gpu_models:
                  - text
                  gpus: 4
                  id: 1
                  jobs: 1
                  name: nightly
                  nodes: 1
                  period_s: 1
                  skipped: {}
                  slurm_waits: null
                  tenants:
                  - text
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: traces_create
      summary: Upload a trace
      tags:
      - planning
      requestBody:
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/TraceInputRequest'
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TraceOutput'
              example:
                gpu_models:
                - text
                gpus: 4
                id: 1
                jobs: 1
                name: nightly
                nodes: 1
                period_s: 1
                skipped: {}
                slurm_waits: null
                tenants:
                - text
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/traces/{id}/:
    get:
      operationId: traces_retrieve
      summary: An uploaded trace
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - planning
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TraceOutput'
              example:
                gpu_models:
                - text
                gpus: 4
                id: 1
                jobs: 1
                name: nightly
                nodes: 1
                period_s: 1
                skipped: {}
                slurm_waits: null
                tenants:
                - text
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    delete:
      operationId: traces_destroy
      summary: Delete a trace and its what-ifs
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - planning
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/usage/:
    post:
      operationId: usage_create
      summary: Report usage that only a cluster can measure
      tags:
      - money
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UsageInputRequest'
            example:
              bytes: 1
              ends_at: '2030-01-31T17:00:00Z'
              key: key
              order: 1
              starts_at: '2030-01-31T09:00:00Z'
        required: true
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PostingOutput'
              example:
                amount: '14.40'
                line: 1
                period: 2030-01
          description: ''
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PostingOutput'
              example:
                amount: '14.40'
                line: 1
                period: 2030-01
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/waste/:
    get:
      operationId: waste_list
      summary: Each pool's waste and show-up rate over the last 30 days
      parameters:
      - name: limit
        required: false
        in: query
        description: 'Changes nothing: this list comes on one page.'
        schema:
          type: integer
      tags:
      - reservations
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedPoolFiguresOutputList'
              example:
                results:
                - gpus: 4
                  held_hours: 1
                  held_now: 1
                  hold_cap: 1
                  holds: 1
                  idle_hours: 1
                  no_shows: 1
                  pool: b-h100
                  show_up_rate: null
                  since: '2030-01-31T09:00:00Z'
                  site: hall-b
                  unused_held_hours: 1
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/webhook-deliveries/:
    get:
      operationId: webhook_deliveries_list
      summary: The delivery log, newest first
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: state
        schema:
          type: string
          x-spec-enum-id: 99733768b07b9048
          enum:
          - delivered
          - failed
          - pending
      - in: query
        name: webhook
        schema:
          type: integer
      tags:
      - webhooks
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedDeliveryList'
              example:
                results:
                - data: {}
                  id: 1
                  text: text
                  type: type
                  webhook: 1
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/webhook-deliveries/{id}/retry/:
    post:
      operationId: webhook_deliveries_retry_create
      summary: Send it again
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - webhooks
      security:
      - token: []
      responses:
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Delivery'
              example:
                data: {}
                id: 1
                text: text
                type: type
                webhook: 1
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/webhooks/:
    get:
      operationId: webhooks_list
      summary: The webhooks of the tenants that you administer
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      - in: query
        name: organisation
        schema:
          type: string
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
      tags:
      - webhooks
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedWebhookList'
              example:
                results:
                - events:
                  - text
                  host: host
                  id: 1
                  name: nightly
                  organisation: research
                  project: research/vision
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: webhooks_create
      summary: Make a webhook
      tags:
      - webhooks
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookInputRequest'
            examples:
              FailedOrders:
                value:
                  tenant: research
                  name: ci
                  url: https://ci.invalid/berth
                  events:
                  - order.failed
                summary: Failed orders
        required: true
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookWithSecret'
              example:
                events:
                - text
                host: host
                id: 1
                name: nightly
                organisation: research
                project: research/vision
                secret: secret
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/webhooks/{id}/:
    get:
      operationId: webhooks_retrieve
      summary: One webhook
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - webhooks
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
              example:
                events:
                - text
                host: host
                id: 1
                name: nightly
                organisation: research
                project: research/vision
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    patch:
      operationId: webhooks_partial_update
      summary: Change a webhook
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - webhooks
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedWebhookChangeRequest'
            examples:
              SwitchItOff:
                value:
                  is_active: false
                summary: Switch it off
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
              example:
                events:
                - text
                host: host
                id: 1
                name: nightly
                organisation: research
                project: research/vision
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    delete:
      operationId: webhooks_destroy
      summary: Delete a webhook and its log
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - webhooks
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/webhooks/{id}/ping/:
    post:
      operationId: webhooks_ping_create
      summary: Send it a test event
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - webhooks
      security:
      - token: []
      responses:
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Delivery'
              example:
                data: {}
                id: 1
                text: text
                type: type
                webhook: 1
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/webhooks/{id}/secret/:
    post:
      operationId: webhooks_secret_create
      summary: Replace its secret
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - webhooks
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookWithSecret'
              example:
                events:
                - text
                host: host
                id: 1
                name: nightly
                organisation: research
                project: research/vision
                secret: secret
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/what-ifs/:
    get:
      operationId: what_ifs_list
      summary: List what-ifs
      parameters:
      - name: cursor
        required: false
        in: query
        description: The pagination cursor value.
        schema:
          type: string
      - name: limit
        required: false
        in: query
        description: Number of results to return per page.
        schema:
          type: integer
      tags:
      - planning
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedWhatIfOutputList'
              example:
                results:
                - changes:
                    pool: b-h100
                  gpu_hour_cost: '14.40'
                  id: 1
                  result: null
                  state: state
                next: null
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    post:
      operationId: what_ifs_create
      summary: Start a what-if
      tags:
      - planning
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WhatIfInputRequest'
            example:
              pool: b-h100
      security:
      - token: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WhatIfOutput'
              example:
                changes:
                  pool: b-h100
                gpu_hour_cost: '14.40'
                id: 1
                result: null
                state: state
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
  /api/v1/what-ifs/{id}/:
    get:
      operationId: what_ifs_retrieve
      summary: A what-if, with its progress or its result
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - planning
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WhatIfOutput'
              example:
                changes:
                  pool: b-h100
                gpu_hour_cost: '14.40'
                id: 1
                result: null
                state: state
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    delete:
      operationId: what_ifs_destroy
      summary: Delete a what-if
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      tags:
      - planning
      security:
      - token: []
      responses:
        '204':
          description: No response body
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/what-ifs/{id}/cancel/:
    post:
      operationId: what_ifs_cancel_create
      summary: Cancel a what-if
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      tags:
      - planning
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WhatIfOutput'
              example:
                changes:
                  pool: b-h100
                gpu_hour_cost: '14.40'
                id: 1
                result: null
                state: state
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/workload/:
    get:
      operationId: workload_retrieve
      summary: The workload profile
      parameters:
      - in: query
        name: days
        schema:
          type: integer
          maximum: 366
          minimum: 1
          default: 30
      tags:
      - planning
      security:
      - token: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WorkloadProfileOutput'
              example:
                days: 1
                durations:
                  bands:
                  - jobs: 1
                    name: nightly
                  longest_s: null
                  median_s: null
                  p95_s: null
                  runs: 1
                failures:
                - cause: cause
                  code: code
                  pool: b-h100
                  runs: 1
                limit_used: null
                one_in: 1
                orders_by_hour:
                - 1
                pending:
                  bands:
                  - jobs: 1
                    name: nightly
                  longest_s: null
                  median_s: null
                  p95_s: null
                  runs: 1
                preemptions: 1
                provisioning:
                  bands:
                  - jobs: 1
                    name: nightly
                  longest_s: null
                  median_s: null
                  p95_s: null
                  runs: 1
                runs: 1
                scale_ups_failed: 1
                sizes:
                - jobs: 1
                  name: nightly
                starting:
                  bands:
                  - jobs: 1
                    name: nightly
                  longest_s: null
                  median_s: null
                  p95_s: null
                  runs: 1
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/workload/jobs.csv:
    get:
      operationId: workload_jobs.csv_retrieve
      summary: The portal's history as a trace's jobs
      parameters:
      - in: query
        name: days
        schema:
          type: integer
          maximum: 366
          minimum: 1
          default: 30
      tags:
      - planning
      security:
      - token: []
      responses:
        '200':
          content:
            text/csv:
              schema:
                type: string
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/workload/nodes.csv:
    get:
      operationId: workload_nodes.csv_retrieve
      summary: The portal's nodes as a trace's
      tags:
      - planning
      security:
      - token: []
      responses:
        '200':
          content:
            text/csv:
              schema:
                type: string
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/log/:
    get:
      operationId: orders_log_stream
      tags:
      - orders
      summary: The whole output, as a stream
      description: With `format=json`, each line of the answer has `attempt`, `lines`
        (each a replica, a time and a text), `cursor`, the order's `state`, and `end`,
        which is true in the last.
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: query
        name: replica
        schema:
          type: string
        description: A number from 0, or `all`.
      - in: query
        name: attempt
        schema:
          type: string
        description: A number from 1, or `all`. By default, the latest.
      - in: query
        name: tail
        schema:
          type: integer
          minimum: 0
        description: Begins with each replica's last lines.
      - in: query
        name: tail_bytes
        schema:
          type: integer
          minimum: 0
        description: Shortens `tail` to about so many bytes of each replica.
      - in: query
        name: follow
        schema:
          type: boolean
        description: Goes on until the order is over.
      - in: query
        name: cursor
        schema:
          type: string
        description: Goes on after the lines that came with it.
      - in: query
        name: search
        schema:
          type: string
          maxLength: 200
        description: Only lines that contain this, in any case.
      - in: query
        name: timestamps
        schema:
          type: boolean
        description: Puts its time before each line of text.
      - in: query
        name: download
        schema:
          type: boolean
        description: As an attachment.
      - in: query
        name: format
        schema:
          type: string
          enum:
          - text
          - json
        description: By default, text.
      responses:
        '200':
          description: ''
          content:
            text/plain:
              schema:
                type: string
            application/x-ndjson:
              schema:
                type: string
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/exec/:
    get:
      operationId: orders_exec
      tags:
      - orders
      summary: Run a command in a replica
      description: A WebSocket, whose frames the manual's page on access describes.
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: query
        name: replica
        schema:
          type: integer
          minimum: 0
        description: By default, 0.
      responses:
        '204':
          description: 'Asked without a WebSocket: one would be let in.'
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/ports/{port}/:
    get:
      operationId: orders_port
      tags:
      - orders
      summary: Connect to a port
      description: A WebSocket, whose frames the manual's page on access describes.
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: path
        name: port
        schema:
          type: integer
        required: true
      - in: query
        name: replica
        schema:
          type: integer
          minimum: 0
        description: By default, 0.
      responses:
        '204':
          description: 'Asked without a WebSocket: one would be let in.'
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/uploads/:
    post:
      operationId: uploads_post
      tags:
      - orders
      summary: Make an upload, or learn which chunks it lacks
      parameters:
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required:
              - index
              properties:
                index:
                  type: array
                  items:
                    type: string
            example:
              index:
              - text
      responses:
        '200':
          description: ''
          content:
            application/json:
              schema:
                type: object
                required:
                - id
                - files
                - bytes
                - missing
                properties:
                  id:
                    type: string
                    nullable: true
                  files:
                    type: integer
                    minimum: 0
                    nullable: true
                  bytes:
                    type: integer
                    minimum: 0
                    nullable: true
                  missing:
                    type: array
                    items:
                      type: string
              example:
                id: null
                files: null
                bytes: null
                missing:
                - text
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/uploads/chunks/:
    post:
      operationId: uploads_chunks_post
      tags:
      - orders
      summary: Send chunks of an upload
      parameters:
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      requestBody:
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
      responses:
        '204':
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/uploads/files/:
    post:
      operationId: uploads_files_post
      tags:
      - orders
      summary: Make an upload from files or an archive
      parameters:
      - in: query
        name: project
        schema:
          type: string
        description: As organisation/project.
        required: true
      - in: header
        name: Idempotency-Key
        schema:
          type: string
        description: Repeating a request with the same key returns what the first
          one made.
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              required:
              - file
              properties:
                file:
                  type: array
                  items:
                    type: string
                    format: binary
      responses:
        '201':
          description: ''
          content:
            application/json:
              schema:
                type: object
                required:
                - id
                - files
                - bytes
                - names
                properties:
                  id:
                    type: string
                    nullable: true
                  files:
                    type: integer
                    minimum: 0
                    nullable: true
                  bytes:
                    type: integer
                    minimum: 0
                    nullable: true
                  names:
                    type: array
                    items:
                      type: string
              example:
                id: null
                files: null
                bytes: null
                names:
                - text
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/results/archive/:
    get:
      operationId: orders_results_archive_get
      tags:
      - orders
      summary: Download results as a tar file
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: query
        name: path
        schema:
          type: string
        description: A file or folder of the results.
      - in: query
        name: attempt
        schema:
          type: integer
          minimum: 0
        description: By default, the last that kept anything.
      responses:
        '200':
          description: ''
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/results/file/:
    get:
      operationId: orders_results_file_get
      tags:
      - orders
      summary: Download one file of the results
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: query
        name: path
        schema:
          type: string
        description: A file or folder of the results.
      - in: query
        name: attempt
        schema:
          type: integer
          minimum: 0
        description: By default, the last that kept anything.
      responses:
        '200':
          description: ''
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
  /api/v1/orders/{id}/files/:
    get:
      operationId: orders_files_get
      tags:
      - orders
      summary: Copy from running work or a volume
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: query
        name: path
        schema:
          type: string
        description: In the replica, or on the volume.
      - in: query
        name: replica
        schema:
          type: integer
          minimum: 0
        description: ''
      responses:
        '200':
          description: ''
          content:
            application/x-tar:
              schema:
                type: string
                format: binary
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
    put:
      operationId: orders_files_put
      tags:
      - orders
      summary: Copy to running work or a volume
      parameters:
      - in: path
        name: id
        schema:
          type: integer
        required: true
      - in: query
        name: path
        schema:
          type: string
        description: In the replica, or on the volume.
      - in: query
        name: replica
        schema:
          type: integer
          minimum: 0
        description: ''
      - in: query
        name: name
        schema:
          type: string
        description: Of what is sent.
      - in: query
        name: type
        schema:
          type: string
          enum:
          - file
          - folder
        description: ''
      requestBody:
        content:
          application/x-tar:
            schema:
              type: string
              format: binary
      responses:
        '204':
          description: ''
        '429':
          $ref: '#/components/responses/Later'
        4XX:
          $ref: '#/components/responses/Refused'
        '503':
          $ref: '#/components/responses/Later'
components:
  schemas:
    AdviceOutput:
      type: object
      properties:
        order:
          type: integer
        project:
          type: string
        held_gpus:
          type: number
          readOnly: true
        peak_gpus:
          type: number
          readOnly: true
        peak_memory_gib:
          type: number
          readOnly: true
        gpus:
          type: number
          readOnly: true
        mig_profile:
          type: string
        hourly_saving:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
      required:
      - gpus
      - held_gpus
      - hourly_saving
      - mig_profile
      - order
      - peak_gpus
      - peak_memory_gib
      - project
    AlternativeOutput:
      type: object
      properties:
        hourly_price:
          type: string
          format: decimal
          example: '14.40'
          description: For the whole order, where it is expected to run.
        max_cost:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: If every try runs to its time limit, at the dearest place allowed.
            Null if it has no limit.
        estimated_start:
          type: string
          format: date-time
          nullable: true
          description: Null if no start is in sight.
        reason:
          allOf:
          - $ref: '#/components/schemas/Reason'
          nullable: true
          description: Why it would not start at once.
        site:
          type: string
          description: Where it is expected to run.
        gpu_model:
          type: string
          nullable: true
        plan:
          type: string
        expected_plan:
          type: string
          description: Differs from `plan` if the commitment will be full.
        fallback_price:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: The most an hour, if a committed order can come to run off
            its commitment. Otherwise null.
        commitment_ends_at:
          type: string
          format: date-time
          nullable: true
          description: If the order may outlast its commitment. From then on it is
            on-demand.
        gpus:
          type: number
          readOnly: true
          description: Per replica.
        replicas:
          type: integer
        simulated:
          type: boolean
        changes:
          type: object
          additionalProperties: {}
          description: Put these into the order's body to order it.
      required:
      - changes
      - commitment_ends_at
      - estimated_start
      - expected_plan
      - fallback_price
      - gpu_model
      - gpus
      - hourly_price
      - max_cost
      - plan
      - reason
      - replicas
      - simulated
      - site
    Applied:
      type: object
      properties:
        dry_run:
          type: boolean
        changes:
          type: array
          items:
            $ref: '#/components/schemas/EstateChange'
        notes:
          type: array
          items:
            type: string
      required:
      - changes
      - dry_run
      - notes
    ApprovalInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        rate:
          type: string
          format: decimal
          example: '14.40'
          description: At most the rate of the request.
    AuditChange:
      type: object
      properties:
        field:
          type: string
        before:
          nullable: true
        after:
          nullable: true
      required:
      - after
      - before
      - field
    AuditEvent:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        organisation:
          type: string
          nullable: true
        project:
          type: string
          nullable: true
          description: Null is all of the organisation's.
        changes:
          type: array
          items:
            $ref: '#/components/schemas/AuditChange'
          readOnly: true
        at:
          type: string
          format: date-time
        actor:
          type: string
          maxLength: 150
        action:
          type: string
          maxLength: 50
        object_type:
          type: string
          maxLength: 100
        object_id:
          type: string
          maxLength: 64
        object_name:
          type: string
          maxLength: 300
        request_id:
          type: string
          maxLength: 64
      required:
      - action
      - actor
      - changes
      - id
      - object_id
      - object_name
      - object_type
      - organisation
      - project
    Availability:
      type: object
      properties:
        site:
          type: string
        gpu_model:
          type: string
        gpus:
          type: integer
        free:
          type: integer
          description: Whole, healthy and idle, and neither held nor committed.
        simulated:
          type: boolean
      required:
      - free
      - gpu_model
      - gpus
      - simulated
      - site
    BandOutput:
      type: object
      properties:
        name:
          type: string
        jobs:
          type: integer
      required:
      - jobs
      - name
    BudgetFields:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        slug:
          type: string
        limit:
          type: string
          format: decimal
          example: '14.40'
          description: In the budget's unit.
        unit:
          enum:
          - money
          - gpu-hours
          type: string
          x-spec-enum-id: 68a9efbc2f28c657
        window:
          enum:
          - month
          - quarter
          - year
          - term
          type: string
          x-spec-enum-id: 7ce9bd1cbf9bf2a8
        starts_at:
          type: string
          format: date-time
          nullable: true
          description: Of the window `term`.
        ends_at:
          type: string
          format: date-time
          nullable: true
          description: The first moment outside the term.
        thresholds:
          type: array
          items:
            type: integer
          maxItems: 20
        hard:
          type: boolean
        id:
          type: integer
          readOnly: true
        owner:
          type: string
          description: An organisation, or a project as research/vision.
        set_by_tenant:
          type: boolean
          readOnly: true
        set_by_parent:
          type: boolean
          readOnly: true
          description: Of the tenant's admins, only those above its project may change
            it.
        top_ups:
          type: array
          items:
            $ref: '#/components/schemas/TopUpFields'
          readOnly: true
        total:
          type: string
          format: decimal
          example: '14.40'
          readOnly: true
          description: The limit and its top-ups.
        use:
          allOf:
          - $ref: '#/components/schemas/BudgetUseOutput'
          readOnly: true
      required:
      - id
      - limit
      - owner
      - set_by_parent
      - set_by_tenant
      - slug
      - top_ups
      - total
      - use
    BudgetFieldsRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        slug:
          type: string
          minLength: 1
        limit:
          type: string
          format: decimal
          example: '14.40'
          description: In the budget's unit.
        unit:
          enum:
          - money
          - gpu-hours
          type: string
          x-spec-enum-id: 68a9efbc2f28c657
        window:
          enum:
          - month
          - quarter
          - year
          - term
          type: string
          x-spec-enum-id: 7ce9bd1cbf9bf2a8
        starts_at:
          type: string
          format: date-time
          nullable: true
          description: Of the window `term`.
        ends_at:
          type: string
          format: date-time
          nullable: true
          description: The first moment outside the term.
        thresholds:
          type: array
          items:
            type: integer
          maxItems: 20
        hard:
          type: boolean
        owner:
          type: string
          minLength: 1
          description: An organisation, or a project as research/vision.
      required:
      - limit
      - owner
      - slug
    BudgetUseOutput:
      type: object
      properties:
        used:
          type: string
          format: decimal
          example: '14.40'
        promised:
          type: string
          format: decimal
          example: '14.40'
          description: What placed work, reservations and commitments may still add
            in this window.
        forecast:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
        since:
          type: string
        runs_out_at:
          type: string
          format: date-time
          nullable: true
          description: At the pace so far. Null if it lasts its window, or has run
            out.
      required:
      - forecast
      - promised
      - runs_out_at
      - since
      - used
    BundleFields:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        id:
          type: integer
          readOnly: true
        slug:
          type: string
        owner:
          type: string
          description: An organisation, or a project as research/vision.
        gpu_model:
          type: string
        gpu_hours:
          type: integer
        rate:
          type: string
          format: decimal
          example: '14.40'
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
        hard_stop:
          type: boolean
        gpu_hours_used:
          type: string
          readOnly: true
        gpu_hours_lost:
          type: string
          readOnly: true
          description: Unused at its expiry.
        gpu_hours_left:
          type: string
          readOnly: true
      required:
      - ends_at
      - gpu_hours
      - gpu_hours_left
      - gpu_hours_lost
      - gpu_hours_used
      - gpu_model
      - id
      - owner
      - rate
      - slug
      - starts_at
    BundleFieldsRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        slug:
          type: string
          minLength: 1
        owner:
          type: string
          minLength: 1
          description: An organisation, or a project as research/vision.
        gpu_model:
          type: string
          minLength: 1
        gpu_hours:
          type: integer
        rate:
          type: string
          format: decimal
          example: '14.40'
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
        hard_stop:
          type: boolean
      required:
      - ends_at
      - gpu_hours
      - gpu_model
      - owner
      - rate
      - slug
      - starts_at
    BurstSpendingOutput:
      type: object
      properties:
        spent:
          type: string
          format: decimal
          example: '14.40'
          description: This month.
        idle:
          type: string
          format: decimal
          example: '14.40'
          description: What rented GPUs that no order used have cost this month.
        promised:
          type: string
          format: decimal
          example: '14.40'
          description: The most that placed work may still cost.
        cap:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
      required:
      - cap
      - idle
      - promised
      - spent
    CancelInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        note:
          type: string
          maxLength: 500
        later_too:
          type: boolean
          description: Also the later reservations of its series.
        waive:
          type: boolean
          description: 'Operators only: charge nothing from now on.'
    Capacity:
      type: object
      properties:
        site:
          type: string
        gpu_model:
          type: string
        before:
          type: integer
          description: Cards that take work.
        after:
          type: integer
          description: The same, without these.
        committed:
          type: integer
      required:
      - after
      - before
      - committed
      - gpu_model
      - site
    Card:
      type: object
      properties:
        id:
          type: integer
        index:
          type: integer
        uuid:
          type: string
        state:
          enum:
          - idle
          - in_use
          - held
          - unhealthy
          type: string
          x-spec-enum-id: 55d7a487c15522c9
        health_reason:
          type: string
        reservation:
          type: integer
          nullable: true
        parts:
          type: array
          items:
            $ref: '#/components/schemas/CardPart'
      required:
      - health_reason
      - id
      - index
      - parts
      - reservation
      - state
      - uuid
    CardPart:
      type: object
      properties:
        order:
          type: integer
        project:
          type: string
        plan:
          type: string
        mig_profile:
          type: string
        offset:
          type: number
          readOnly: true
          description: Where on the card it begins, from 0 to 1.
        share:
          type: number
          readOnly: true
      required:
      - mig_profile
      - offset
      - order
      - plan
      - project
      - share
    Chain:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        name:
          type: string
          maxLength: 100
        project:
          type: string
        state:
          enum:
          - active
          - succeeded
          - failed
          - cancelled
          type: string
          x-spec-enum-id: 42091c48e3238e9b
        attempt:
          type: integer
          maximum: 2147483647
          minimum: 0
          description: Rises each time it is run again.
        created_by:
          type: string
          nullable: true
        created_at:
          type: string
          format: date-time
        ended_at:
          type: string
          format: date-time
          nullable: true
      required:
      - created_by
      - id
      - project
    ChainDetail:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        name:
          type: string
          maxLength: 100
        project:
          type: string
        state:
          enum:
          - active
          - succeeded
          - failed
          - cancelled
          type: string
          x-spec-enum-id: 42091c48e3238e9b
        attempt:
          type: integer
          maximum: 2147483647
          minimum: 0
          description: Rises each time it is run again.
        created_by:
          type: string
          nullable: true
        created_at:
          type: string
          format: date-time
        ended_at:
          type: string
          format: date-time
          nullable: true
        cost:
          type: string
          format: decimal
          example: '14.40'
          description: So far, of every attempt.
        failed_step:
          type: string
          nullable: true
        steps:
          type: array
          items:
            $ref: '#/components/schemas/ChainStep'
          description: Each after those that it follows.
        body:
          type: object
          additionalProperties: {}
          description: As `POST chains/` takes it.
      required:
      - body
      - cost
      - created_by
      - failed_step
      - id
      - project
      - steps
    ChainInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        image:
          type: string
          nullable: true
          description: A container image; by default, the service's.
          maxLength: 500
        command:
          type: array
          items:
            type: string
          nullable: true
          description: A program and its arguments; no shell. It replaces the image's
            entry point.
          maxItems: 1000
        args:
          type: array
          items:
            type: string
          nullable: true
          description: Arguments for the image's entry point, or for `command`.
          maxItems: 1000
        env:
          type: object
          additionalProperties:
            type: string
          nullable: true
          description: Environment variables.
        name:
          type: string
          nullable: true
          description: A label for people.
          maxLength: 100
        service:
          type: string
          minLength: 1
          description: A service's slug.
          maxLength: 200
        project:
          type: string
          minLength: 1
          description: As organisation/project.
          maxLength: 200
        plan:
          enum:
          - on-demand
          - committed
          - preemptible
          - null
          type: string
          x-spec-enum-id: 546a413de373b7d4
          nullable: true
          description: By default, on-demand.
        beyond_commitment:
          enum:
          - wait
          - preemptible
          - on-demand
          - null
          type: string
          x-spec-enum-id: eaf0ae99d0439af0
          nullable: true
          description: What a committed order does when its commitment is full.
        site:
          type: string
          nullable: true
          description: By default, the cheapest eligible site that can start it.
          maxLength: 200
        pool:
          type: string
          nullable: true
          description: Of a volume or a network. The orders that use it can run only
            there.
          maxLength: 200
        gpu_model:
          type: string
          nullable: true
          description: By default, the cheapest eligible model that can start it.
          maxLength: 200
        gpu_models:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 200
          nullable: true
          description: In place of `gpu_model`. It takes the cheapest of these that
            can start it.
          maxItems: 10
        reservation:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          nullable: true
          description: The id of a reservation to run in.
        burst:
          type: boolean
          nullable: true
          description: It may run on rented capacity.
        replicas:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: All start together, or none does.
        gpus:
          type: number
          minimum: 0
          nullable: true
          description: Per replica. Below 1 is a time-sliced share of a card.
          maximum: 1000000
        cpus:
          type: number
          minimum: 0
          nullable: true
          description: Per replica.
          maximum: 1000000
        memory_gib:
          type: number
          minimum: 0
          nullable: true
          description: Per replica.
          maximum: 1000000
        rdma:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: RDMA devices per replica.
        mig_profile:
          type: string
          nullable: true
          description: A MIG slice, such as 1g.10gb, in place of `gpus`.
          maxLength: 30
        gpu_vendor:
          type: string
          nullable: true
          description: 'Whose GPUs the image is built for: `nvidia`, `amd`, or `any`.
            By default that follows from the model, the service or the image''s name.'
          maxLength: 30
        cuda_version:
          type: string
          nullable: true
          description: What the image needs, such as 12.8. Nodes with an older driver
            are avoided.
          maxLength: 10
        architecture:
          enum:
          - amd64
          - arm64
          - any
          - null
          type: string
          x-spec-enum-id: e2b7924438298d7a
          nullable: true
          description: The CPUs that the image is built for, or for a volume those
            of the work that will mount it. By default the service's, or else amd64
            where there is a choice.
        min_gpu_memory_gib:
          type: number
          minimum: 0
          nullable: true
          description: Only cards or slices with at least this much memory.
          maximum: 1000000
        whole_node:
          type: boolean
          nullable: true
          description: Each replica has a node to itself.
        topology:
          enum:
          - preferred
          - required
          - null
          type: string
          x-spec-enum-id: f03f5d5fc4ee78f1
          nullable: true
          description: Whether one NVLink domain, and one clique or fabric, are a
            must.
        size:
          type: string
          nullable: true
          description: One of the service's named sizes.
          maxLength: 63
        storage_gib:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: Of a volume, or of a notebook's home.
        time_limit_s:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: It expires after running for this long.
        signal:
          type: string
          nullable: true
          description: 'Sent to a job ahead of its limit: USR1, USR2, HUP, INT, TERM.
            By default, USR1.'
          maxLength: 10
        signal_before_s:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: How long ahead the signal is sent. By default, 5 minutes.
        priority:
          type: integer
          maximum: 100
          minimum: -100
          nullable: true
          description: 'Among its project''s own waiting orders: higher goes first.'
        max_retries:
          type: integer
          maximum: 1000
          minimum: 0
          nullable: true
          description: How often a job that exits with an error is run again.
        after:
          type: array
          items:
            oneOf:
            - type: integer
            - type: string
          nullable: true
          description: Ids of orders and sweeps that must succeed first. If one does
            not, it is cancelled.
          maxItems: 1000
        not_before:
          type: string
          format: date-time
          nullable: true
          description: Its earliest start.
        cost_tags:
          type: object
          additionalProperties:
            type: string
            minLength: 1
          nullable: true
          description: Labels for the chargeback files.
        secrets:
          type: array
          items:
            type: string
            minLength: 1
          nullable: true
          description: Project secrets, by name.
          maxItems: 1000
        registry_credential:
          type: string
          nullable: true
          description: The name of one of the project's registry credentials.
          maxLength: 100
        ports:
          type: array
          items:
            type: integer
            maximum: 65535
            minimum: 1
          nullable: true
          description: The TCP ports that it serves.
          maxItems: 100
        ssh_key:
          type: string
          nullable: true
          description: A public key, for a machine or a virtual machine.
          maxLength: 16384
        volumes:
          type: object
          additionalProperties:
            type: integer
            maximum: 9223372036854775807
            minimum: 1
            format: int64
          nullable: true
          description: For each mount path, the id of a volume's order.
        mounts:
          type: object
          additionalProperties:
            type: string
            minLength: 1
            maxLength: 63
          nullable: true
          description: For each mount path, the name of a file system that a pool
            offers.
        upload:
          type: string
          nullable: true
          description: The id of one of the project's uploads. The command starts
            in a copy of it.
          maxLength: 64
        inputs:
          type: object
          additionalProperties:
            type: integer
            maximum: 9223372036854775807
            minimum: 1
            format: int64
          nullable: true
          description: For each path, the id of an order whose results are put there.
            It has ended, or is in `after`.
        outputs:
          type: array
          items:
            type: string
          nullable: true
          description: Files and folders to keep when a job ends.
          maxItems: 100
        network:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          nullable: true
          description: The id of a private network's order.
        steps:
          type: array
          items:
            $ref: '#/components/schemas/StepInputRequest'
          description: What each changes in the rest of the body.
      required:
      - project
      - service
      - steps
    ChainQuoteOutput:
      type: object
      properties:
        max_cost:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: If every step runs to its time limit.
        estimated_start:
          type: string
          format: date-time
          nullable: true
          description: Null if no start is in sight.
        estimated_end:
          type: string
          format: date-time
          nullable: true
          description: Null if no end is in sight.
        reason:
          allOf:
          - $ref: '#/components/schemas/Reason'
          nullable: true
          description: Why it may not get to its end, or else why it would not start
            at once.
        needs_approval:
          type: boolean
          description: The times assume that it is approved at once.
        steps:
          type: array
          items:
            $ref: '#/components/schemas/StepQuoteOutput'
      required:
      - estimated_end
      - estimated_start
      - max_cost
      - needs_approval
      - reason
      - steps
    ChainStep:
      type: object
      properties:
        name:
          type: string
        after:
          type: array
          items:
            type: string
          description: The steps that it follows.
        state:
          type: string
          description: Of a sweep, its most telling job's.
        reason:
          allOf:
          - $ref: '#/components/schemas/Reason'
          nullable: true
        orders:
          type: array
          items:
            type: integer
          readOnly: true
          description: 'Its latest: one, or one for each variant.'
        started_at:
          type: string
          format: date-time
          nullable: true
        ended_at:
          type: string
          format: date-time
          nullable: true
      required:
      - after
      - ended_at
      - name
      - orders
      - reason
      - started_at
      - state
    ChangesInput:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        pool:
          type: string
          description: 'Where nodes are added or scaled: a pool, or a trace''s GPU
            model. By default, the largest.'
          maxLength: 200
        add_nodes:
          type: integer
          maximum: 20000
          minimum: -20000
          description: Negative removes nodes.
        preset:
          enum:
          - hybrid
          - cost-first
          - latency-first
          - 'off'
          - ''
          type: string
          x-spec-enum-id: 95962d125486dd42
        quotas:
          type: object
          additionalProperties:
            type: number
            format: double
            maximum: 10000000
            minimum: 0
            nullable: true
          description: GPUs by tenant; null is no quota.
        weights:
          type: object
          additionalProperties:
            type: number
            format: double
            maximum: 1000000000
            minimum: 0
        half_life_hours:
          type: integer
          maximum: 1000000
          minimum: 1
          nullable: true
          description: Of past use in fair share.
        max_wait_hours:
          type: integer
          maximum: 1000000
          minimum: 1
          nullable: true
          description: After which nodes drain for an order.
        hold_cap_percent:
          type: integer
          maximum: 100
          minimum: 0
          nullable: true
          description: The share of a pool that can be held at once.
    ChargeInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        key:
          type: string
          minLength: 1
          description: A request that repeats it posts nothing.
          maxLength: 100
        owner:
          type: string
          minLength: 1
          description: An organisation, as research, or one of its projects, as research/vision.
        amount:
          type: string
          format: decimal
          example: '14.40'
        reason:
          type: string
          minLength: 1
          description: The statement shows it.
          maxLength: 300
      required:
      - amount
      - key
      - owner
      - reason
    ChargeOutput:
      type: object
      properties:
        line:
          type: integer
        period:
          type: string
        amount:
          type: string
          format: decimal
          example: '14.40'
        owner:
          type: string
          readOnly: true
        reason:
          type: string
        posted_at:
          type: string
          format: date-time
        reversal:
          type: integer
          nullable: true
          description: The line that reverses it.
      required:
      - amount
      - line
      - owner
      - period
      - posted_at
      - reason
      - reversal
    Closing:
      type: object
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/StatementOutput'
      required:
      - results
    CommitmentFields:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        id:
          type: integer
          readOnly: true
        slug:
          type: string
        organisation:
          type: string
          readOnly: true
        project:
          type: string
          nullable: true
        site:
          type: string
        gpu_model:
          type: string
        gpus:
          type: integer
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
        rate:
          type: string
          format: decimal
          example: '14.40'
          readOnly: true
        status:
          type: string
          readOnly: true
        note:
          type: string
          readOnly: true
        use:
          allOf:
          - $ref: '#/components/schemas/CommitmentUseOutput'
          readOnly: true
      required:
      - ends_at
      - gpu_model
      - gpus
      - id
      - note
      - organisation
      - project
      - rate
      - site
      - slug
      - starts_at
      - status
      - use
    CommitmentInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        slug:
          type: string
          minLength: 1
        project:
          type: string
          nullable: true
          minLength: 1
        site:
          type: string
          minLength: 1
        gpu_model:
          type: string
          minLength: 1
        gpus:
          type: integer
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
        rate:
          type: string
          format: decimal
          example: '14.40'
          description: Finance and operators give one to sell it, with no approval.
      required:
      - ends_at
      - gpu_model
      - gpus
      - project
      - site
      - slug
      - starts_at
    CommitmentUseOutput:
      type: object
      properties:
        used_hours:
          type: string
          format: decimal
          example: '14.40'
        unused_hours:
          type: string
          format: decimal
          example: '14.40'
        used_cost:
          type: string
          format: decimal
          example: '14.40'
        unused_cost:
          type: string
          format: decimal
          example: '14.40'
        utilisation:
          type: number
          format: double
          nullable: true
      required:
      - unused_cost
      - unused_hours
      - used_cost
      - used_hours
      - utilisation
    ComparisonOutput:
      type: object
      properties:
        period_s:
          type: integer
        before:
          $ref: '#/components/schemas/ReplayOutput'
        after:
          $ref: '#/components/schemas/ReplayOutput'
        tenants:
          type: array
          items:
            $ref: '#/components/schemas/GroupOutput'
          description: From the one that gains most to the one that loses most.
        sizes:
          type: array
          items:
            $ref: '#/components/schemas/GroupOutput'
          description: By a job's GPUs.
        utilisation:
          allOf:
          - $ref: '#/components/schemas/UtilisationOutput'
          description: In equal parts of the period.
        sizing:
          allOf:
          - $ref: '#/components/schemas/SizingOutput'
          nullable: true
        fidelity:
          allOf:
          - $ref: '#/components/schemas/FidelityOutput'
          nullable: true
        notes:
          type: array
          items:
            type: string
      required:
      - after
      - before
      - fidelity
      - notes
      - period_s
      - sizes
      - sizing
      - tenants
      - utilisation
    Connection:
      type: object
      properties:
        endpoints:
          type: array
          items:
            $ref: '#/components/schemas/Endpoint'
          description: Empty unless it is running.
        token:
          type: string
          nullable: true
          description: A notebook's own token.
        note:
          type: string
          nullable: true
          description: Why its ports have no URLs.
      required:
      - endpoints
      - note
      - token
    CostFiguresOutput:
      type: object
      properties:
        amount:
          type: string
          format: decimal
          example: '14.40'
          description: What is billed.
        gpu_hours:
          type: string
          description: 'Those on statements: run, reserved or committed.'
        allocated_gpu_hours:
          type: string
          description: Held by runs. It is used plus idle plus unmeasured.
        used_gpu_hours:
          type: string
          nullable: true
          description: Measured as busy.
        idle_gpu_hours:
          type: string
          nullable: true
          description: Measured as not busy.
        unmeasured_gpu_hours:
          type: string
          description: Held by runs for which there is no telemetry.
        idle_cost:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: What the idle hours cost.
        unused_gpu_hours:
          type: string
          description: Reserved or committed, with no order on them.
        unused_cost:
          type: string
          format: decimal
          example: '14.40'
          description: What the unused hours cost.
        energy_kwh:
          type: string
          nullable: true
          description: Drawn by the GPUs, where their power was measured.
        runs:
          type: integer
          description: Runs that were placed.
        wait_median_s:
          type: integer
          nullable: true
          description: From joining the queue to being placed.
        wait_p95_s:
          type: integer
          nullable: true
          description: The same, at the 95th percentile.
        failures:
          type: integer
          description: Runs that failed, whether or not they were tried again.
        preemptions:
          type: integer
          description: Runs that were stopped for other work.
        completed:
          type: integer
          description: Jobs that succeeded.
        cost_per_completed_job:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: The cost of all jobs' runs that ended, over those.
        unfinished_cost:
          type: string
          format: decimal
          example: '14.40'
          description: The cost of jobs' runs that ended without success.
      required:
      - allocated_gpu_hours
      - amount
      - completed
      - cost_per_completed_job
      - energy_kwh
      - failures
      - gpu_hours
      - idle_cost
      - idle_gpu_hours
      - preemptions
      - runs
      - unfinished_cost
      - unmeasured_gpu_hours
      - unused_cost
      - unused_gpu_hours
      - used_gpu_hours
      - wait_median_s
      - wait_p95_s
    CostGroupOutput:
      type: object
      properties:
        name:
          type: string
          description: Empty for what has none, such as the user of a commitment.
        keys:
          type: object
          additionalProperties:
            type: string
          description: By grouping, as `where` takes them.
        amount:
          type: string
          format: decimal
          example: '14.40'
          description: What is billed.
        gpu_hours:
          type: string
          description: 'Those on statements: run, reserved or committed.'
        allocated_gpu_hours:
          type: string
          description: Held by runs. It is used plus idle plus unmeasured.
        used_gpu_hours:
          type: string
          nullable: true
          description: Measured as busy.
        idle_gpu_hours:
          type: string
          nullable: true
          description: Measured as not busy.
        unmeasured_gpu_hours:
          type: string
          description: Held by runs for which there is no telemetry.
        idle_cost:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: What the idle hours cost.
        unused_gpu_hours:
          type: string
          description: Reserved or committed, with no order on them.
        unused_cost:
          type: string
          format: decimal
          example: '14.40'
          description: What the unused hours cost.
        energy_kwh:
          type: string
          nullable: true
          description: Drawn by the GPUs, where their power was measured.
        runs:
          type: integer
          description: Runs that were placed.
        wait_median_s:
          type: integer
          nullable: true
          description: From joining the queue to being placed.
        wait_p95_s:
          type: integer
          nullable: true
          description: The same, at the 95th percentile.
        failures:
          type: integer
          description: Runs that failed, whether or not they were tried again.
        preemptions:
          type: integer
          description: Runs that were stopped for other work.
        completed:
          type: integer
          description: Jobs that succeeded.
        cost_per_completed_job:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: The cost of all jobs' runs that ended, over those.
        unfinished_cost:
          type: string
          format: decimal
          example: '14.40'
          description: The cost of jobs' runs that ended without success.
      required:
      - allocated_gpu_hours
      - amount
      - completed
      - cost_per_completed_job
      - energy_kwh
      - failures
      - gpu_hours
      - idle_cost
      - idle_gpu_hours
      - keys
      - name
      - preemptions
      - runs
      - unfinished_cost
      - unmeasured_gpu_hours
      - unused_cost
      - unused_gpu_hours
      - used_gpu_hours
      - wait_median_s
      - wait_p95_s
    CostsOutput:
      type: object
      properties:
        period:
          type: string
        from:
          type: string
          format: date
          description: The first day that was counted.
        to:
          type: string
          format: date
          description: The last day that was counted.
        currency:
          type: string
        total:
          type: string
          format: decimal
          example: '14.40'
          description: For whole months, the sum of their statements.
        totals:
          $ref: '#/components/schemas/CostFiguresOutput'
        results:
          type: array
          items:
            $ref: '#/components/schemas/CostGroupOutput'
        next:
          type: string
          format: uri
          nullable: true
      required:
      - currency
      - from
      - next
      - period
      - results
      - to
      - total
      - totals
    CreditInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        key:
          type: string
          minLength: 1
          description: A request that repeats it posts nothing.
          maxLength: 200
        owner:
          type: string
          minLength: 1
          description: An organisation, or a project as research/vision.
        amount:
          type: string
          format: decimal
          example: '14.40'
        reason:
          type: string
          minLength: 1
          maxLength: 300
        cause:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          description: A ledger line. Its credits can be no larger than it.
      required:
      - amount
      - key
      - owner
      - reason
    CreditOutput:
      type: object
      properties:
        line:
          type: integer
        period:
          type: string
        amount:
          type: string
          format: decimal
          example: '14.40'
        owner:
          type: string
          readOnly: true
        reason:
          type: string
        cause:
          type: integer
          nullable: true
        posted_at:
          type: string
          format: date-time
        reversal:
          type: integer
          nullable: true
          description: The line that reverses it.
      required:
      - amount
      - cause
      - line
      - owner
      - period
      - posted_at
      - reason
      - reversal
    Delivery:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        data:
          type: object
          additionalProperties: {}
        message_id:
          type: string
          format: uuid
          description: The same in every attempt.
        type:
          type: string
          maxLength: 50
        text:
          type: string
        created_at:
          type: string
          format: date-time
        state:
          enum:
          - pending
          - delivered
          - failed
          type: string
          x-spec-enum-id: 99733768b07b9048
        due_at:
          type: string
          format: date-time
        attempts:
          type: integer
          maximum: 2147483647
          minimum: 0
        attempted_at:
          type: string
          format: date-time
          nullable: true
        status:
          type: integer
          maximum: 32767
          minimum: 0
          nullable: true
          description: The receiver's last answer.
        error:
          type: string
          maxLength: 300
        webhook:
          type: integer
      required:
      - data
      - id
      - text
      - type
      - webhook
    DifferencesOutput:
      type: object
      properties:
        standby:
          type: string
          description: restored, behind or fenced; empty while it is in control.
        known_until:
          type: string
          format: date-time
          nullable: true
        can_take_over:
          type: boolean
        pools:
          type: array
          items:
            $ref: '#/components/schemas/PoolDifferencesOutput'
        waiting:
          type: array
          items:
            type: integer
          description: Queued orders that another portal may have run or cancelled.
      required:
      - can_take_over
      - known_until
      - pools
      - standby
      - waiting
    Endpoint:
      type: object
      properties:
        label:
          type: string
        address:
          type: string
          description: The pool's own, which customers may not be able to reach.
        port:
          type: integer
          nullable: true
        url:
          type: string
          nullable: true
          description: On the gateway. It takes a portal login, an API token or a
            service's key.
      required:
      - address
      - label
      - port
      - url
    EstateChange:
      type: object
      properties:
        action:
          enum:
          - create
          - update
          - delete
          type: string
          x-spec-enum-id: 38d1045217b8291b
        kind:
          type: string
        name:
          type: string
        text:
          type: string
          description: The line that `berth apply` prints.
      required:
      - action
      - kind
      - name
      - text
    Event:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        at:
          type: string
          format: date-time
        from_state:
          enum:
          - awaiting_approval
          - queued
          - starting
          - running
          - stopping
          - stopped
          - succeeded
          - failed
          - cancelled
          - rejected
          - expired
          - ''
          type: string
          x-spec-enum-id: d13058741d0d6976
        to_state:
          enum:
          - awaiting_approval
          - queued
          - starting
          - running
          - stopping
          - stopped
          - succeeded
          - failed
          - cancelled
          - rejected
          - expired
          type: string
          x-spec-enum-id: d13058741d0d6976
        actor:
          type: string
          maxLength: 150
        reason:
          allOf:
          - $ref: '#/components/schemas/Reason'
          nullable: true
      required:
      - actor
      - id
      - reason
      - to_state
    Explanation:
      type: object
      properties:
        order:
          type: integer
        state:
          type: string
        reason:
          allOf:
          - $ref: '#/components/schemas/WordedReason'
          nullable: true
        rank:
          type: integer
          nullable: true
          description: Its place in the queue.
        steps:
          type: array
          items:
            $ref: '#/components/schemas/Step'
        passed_over:
          type: array
          items:
            $ref: '#/components/schemas/PassedOver'
      required:
      - order
      - passed_over
      - rank
      - reason
      - state
      - steps
    Extension:
      type: object
      properties:
        most_time_limit_s:
          type: integer
        reason:
          allOf:
          - $ref: '#/components/schemas/WordedReason'
          nullable: true
          description: Why no longer.
      required:
      - most_time_limit_s
      - reason
    FidelityOutput:
      type: object
      properties:
        starts:
          type: integer
        reproduced:
          type: integer
          description: To within a cycle, by the replay without changes.
      required:
      - reproduced
      - starts
    FleetPool:
      type: object
      properties:
        slug:
          type: string
        site:
          type: string
        backend:
          type: string
        lifecycle:
          type: string
        fault:
          type: string
          description: Why its back end does not answer.
        gpu_models:
          type: array
          items:
            type: string
        nodes:
          type: integer
        unhealthy_nodes:
          type: integer
        gpus:
          type: integer
        gpus_in_use:
          type: number
          readOnly: true
        gpus_idle:
          type: number
          readOnly: true
        gpus_out_of_service:
          type: number
          readOnly: true
      required:
      - backend
      - fault
      - gpu_models
      - gpus
      - gpus_idle
      - gpus_in_use
      - gpus_out_of_service
      - lifecycle
      - nodes
      - site
      - slug
      - unhealthy_nodes
    FrontInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        reason:
          type: string
          minLength: 1
          description: It is audited, and the order's explanation shows it.
          maxLength: 500
      required:
      - reason
    GpuModel:
      type: object
      properties:
        name:
          type: string
          maxLength: 100
        vendor:
          type: string
          maxLength: 30
        memory_gib:
          type: integer
          readOnly: true
        mig_profiles:
          type: array
          items:
            type: string
          description: What it can be cut into. A pool may offer fewer.
      required:
      - memory_gib
      - mig_profiles
      - name
    GpuUseOutput:
      type: object
      properties:
        allocated_gpu_hours:
          type: number
          format: double
        measured_gpu_hours:
          type: number
          format: double
        used_gpu_hours:
          type: number
          format: double
        utilisation:
          type: number
          format: double
          nullable: true
          description: Used over measured, from 0 to 1.
        energy_kwh:
          type: number
          format: double
        step_s:
          type: integer
        points:
          type: array
          items:
            $ref: '#/components/schemas/GpuUsePointOutput'
      required:
      - allocated_gpu_hours
      - energy_kwh
      - measured_gpu_hours
      - points
      - step_s
      - used_gpu_hours
      - utilisation
    GpuUsePointOutput:
      type: object
      properties:
        at:
          type: string
          format: date-time
        allocated_gpus:
          type: number
          format: double
        used_gpus:
          type: number
          format: double
          nullable: true
        allocated_memory_gib:
          type: number
          format: double
        memory_gib:
          type: number
          format: double
          nullable: true
        power_w:
          type: number
          format: double
          nullable: true
      required:
      - allocated_gpus
      - allocated_memory_gib
      - at
      - memory_gib
      - power_w
      - used_gpus
    GroupOutput:
      type: object
      properties:
        name:
          type: string
        before:
          $ref: '#/components/schemas/WaitsOutput'
        after:
          $ref: '#/components/schemas/WaitsOutput'
        wait_change_s:
          type: integer
          description: Of the mean. Negative is a gain.
      required:
      - after
      - before
      - name
      - wait_change_s
    GroupRole:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        group:
          type: string
          description: Exactly as the provider's groups claim spells it.
          maxLength: 255
        role:
          enum:
          - viewer
          - member
          - admin
          - operator
          - finance
          - support
          type: string
          x-spec-enum-id: 5f1d5809040e11e0
        organisation:
          type: string
          nullable: true
        project:
          type: string
          nullable: true
          description: Null is all of the organisation's.
      required:
      - group
      - id
      - organisation
      - project
      - role
    GroupRoleInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        group:
          type: string
          minLength: 1
          maxLength: 255
        role:
          enum:
          - viewer
          - member
          - admin
          - operator
          - finance
          - support
          type: string
          x-spec-enum-id: a06c40db90cf8a54
        tenant:
          type: string
          minLength: 1
          description: An organisation, as research, or one of its projects, as research/vision.
            Not for operator or finance.
      required:
      - group
      - role
    HeldNode:
      type: object
      properties:
        node:
          type: string
        devices:
          type: array
          items:
            type: integer
      required:
      - devices
      - node
    HoldCostOutput:
      type: object
      properties:
        whole:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: Of the whole window at the prices that are set, less what is
            waived.
        used:
          type: string
          format: decimal
          example: '14.40'
          description: So far.
        unused:
          type: string
          format: decimal
          example: '14.40'
          description: So far.
        waived:
          type: array
          items:
            $ref: '#/components/schemas/WaivedOutput'
          description: GPU time that is charged only if it was used.
      required:
      - unused
      - used
      - waived
      - whole
    HostAgentOutput:
      type: object
      properties:
        joined_at:
          type: string
          format: date-time
        seen_at:
          type: string
          format: date-time
          nullable: true
        revoked_at:
          type: string
          format: date-time
          nullable: true
        problem:
          type: string
          description: Why its host cannot run work.
        inventory: {}
    HostCardOutput:
      type: object
      properties:
        index:
          type: integer
          maximum: 32767
          minimum: 0
        uuid:
          type: string
          maxLength: 100
        health:
          type: string
        health_reason:
          type: string
          maxLength: 300
        nvlink:
          type: integer
          maximum: 32767
          minimum: 0
          nullable: true
          title: NVLink domain
        socket:
          type: integer
          maximum: 32767
          minimum: 0
          nullable: true
      required:
      - health
      - index
    HostMachineOutput:
      type: object
      properties:
        state:
          type: string
        step:
          type: string
          readOnly: true
        step_since:
          type: string
          format: date-time
          readOnly: true
        fault:
          type: string
          readOnly: true
      required:
      - fault
      - state
      - step
      - step_since
    HostOutput:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        name:
          type: string
          maxLength: 253
        pool:
          type: string
        gpu_model:
          type: string
          nullable: true
        health:
          type: string
        unschedulable:
          type: string
          readOnly: true
          description: Why its back end takes no new work there.
        devices:
          type: array
          items:
            $ref: '#/components/schemas/HostCardOutput'
        volumes:
          type: array
          items:
            $ref: '#/components/schemas/HostVolumeOutput'
        agent:
          allOf:
          - $ref: '#/components/schemas/HostAgentOutput'
          nullable: true
        machine:
          allOf:
          - $ref: '#/components/schemas/HostMachineOutput'
          nullable: true
      required:
      - agent
      - devices
      - gpu_model
      - health
      - id
      - machine
      - name
      - pool
      - unschedulable
      - volumes
    HostVolumeOutput:
      type: object
      properties:
        order:
          type: integer
        size_gib:
          type: integer
          maximum: 2147483647
          minimum: 0
        state:
          type: string
        error:
          type: string
      required:
      - order
      - size_gib
      - state
    IdleOutput:
      type: object
      properties:
        warned_at:
          type: string
          format: date-time
          nullable: true
        stops_at:
          type: string
          format: date-time
          nullable: true
        snoozed_until:
          type: string
          format: date-time
          nullable: true
        snoozes:
          type: integer
      required:
      - snoozed_until
      - snoozes
      - stops_at
      - warned_at
    InboxItem:
      type: object
      properties:
        group:
          enum:
          - fault
          - decision
          - notice
          type: string
          x-spec-enum-id: 77c54ad84ce55279
        kind:
          type: string
          description: Such as `order`, `reservation`, `commitment` or `node`.
        id:
          type: integer
          nullable: true
          description: Of that order, node and so on.
        title:
          type: string
        detail:
          type: string
        since:
          type: string
          format: date-time
          nullable: true
        page:
          type: string
          description: A path in the portal.
      required:
      - detail
      - group
      - id
      - kind
      - page
      - since
      - title
    Invitation:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        email:
          type: string
          format: email
          maxLength: 150
        organisation:
          type: string
        project:
          type: string
          nullable: true
          description: Null is all of the organisation's.
        role:
          enum:
          - viewer
          - member
          - admin
          type: string
          x-spec-enum-id: cccf3cb44a707a16
        invited_by:
          type: string
        expires_at:
          type: string
          format: date-time
      required:
      - email
      - expires_at
      - id
      - invited_by
      - organisation
      - project
    InvitationInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        tenant:
          type: string
          minLength: 1
          description: An organisation, as research, or one of its projects, as research/vision.
        email:
          type: string
          format: email
          minLength: 1
          maxLength: 150
        role:
          enum:
          - viewer
          - member
          - admin
          type: string
          x-spec-enum-id: fa244e44851b970d
          default: member
      required:
      - email
      - tenant
    JoinTokenInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        pool:
          type: string
          minLength: 1
        node_name:
          type: string
          default: ''
        hosts:
          type: integer
          default: 1
          description: How many hosts it admits.
        hours:
          type: integer
          default: 24
      required:
      - pool
    JoinTokenOutput:
      type: object
      properties:
        token:
          type: string
          description: Shown only this once.
        hosts:
          type: integer
        expires_at:
          type: string
          format: date-time
      required:
      - expires_at
      - hosts
      - token
    LaneOutput:
      type: object
      properties:
        site:
          type: string
        gpu_model:
          type: string
        gpus:
          type: integer
        periods:
          type: array
          items:
            $ref: '#/components/schemas/PeriodOutput'
      required:
      - gpu_model
      - gpus
      - periods
      - site
    Link:
      type: object
      properties:
        url:
          type: string
          description: It works once, for a minute.
      required:
      - url
    MaintenanceInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        pool:
          type: string
          minLength: 1
          maxLength: 63
        nodes:
          type: array
          items:
            type: string
            minLength: 1
          description: By default, all of the pool's.
          maxItems: 10000
          minItems: 1
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
        reason:
          type: string
          minLength: 1
          description: Customers read this.
          maxLength: 200
      required:
      - ends_at
      - pool
      - reason
      - starts_at
    MaintenanceOutput:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        nodes:
          type: array
          items:
            type: string
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
        reason:
          type: string
          description: Customers read this.
          maxLength: 200
      required:
      - ends_at
      - id
      - nodes
      - reason
      - starts_at
    Me:
      type: object
      properties:
        username:
          type: string
          description: Required. 150 characters or fewer. Letters, digits and @/./+/-/_
            only.
          pattern: ^[\w.@+-]+$
          maxLength: 150
        email:
          title: Email address
          oneOf:
          - type: string
            format: email
            maxLength: 254
          - type: string
            maxLength: 0
        is_operator:
          type: boolean
          title: Operator
          description: Runs the estate, for every tenant.
        is_finance:
          type: boolean
          title: Finance
          description: Reads and closes every tenant's books.
        is_support:
          type: boolean
          title: Support
          description: Reads what every tenant can, and views the portal as a user.
            Changes nothing, and gets no secret.
        time_zone:
          type: string
          description: Empty follows the browser.
          maxLength: 64
        currency:
          type: string
          readOnly: true
          description: Of every amount in the API.
        memberships:
          type: array
          items:
            $ref: '#/components/schemas/Role'
          readOnly: true
      required:
      - currency
      - memberships
      - username
    Member:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        user:
          type: string
        organisation:
          type: string
        project:
          type: string
          nullable: true
          description: Null is all of the organisation's.
        role:
          enum:
          - viewer
          - member
          - admin
          type: string
          x-spec-enum-id: cccf3cb44a707a16
        from_group:
          type: boolean
          readOnly: true
          description: The identity provider's groups give it, and take it away.
      required:
      - from_group
      - id
      - organisation
      - project
      - user
    MemberChangeRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        role:
          enum:
          - viewer
          - member
          - admin
          type: string
          x-spec-enum-id: fa244e44851b970d
      required:
      - role
    ModelQuoteOutput:
      type: object
      properties:
        gpu_model:
          type: string
        hourly_price:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: For the whole order.
        max_cost:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
        estimated_start:
          type: string
          format: date-time
          nullable: true
        site:
          type: string
          nullable: true
        reason:
          allOf:
          - $ref: '#/components/schemas/Reason'
          nullable: true
          description: Why it would not start at once.
        refusal:
          allOf:
          - $ref: '#/components/schemas/WordedReason'
          nullable: true
          description: Why it could never run on this model. The figures are then
            null.
      required:
      - estimated_start
      - gpu_model
      - hourly_price
      - max_cost
      - reason
      - refusal
      - site
    NamedService:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        project:
          type: string
        name:
          type: string
          maxLength: 100
        url:
          type: string
          nullable: true
          readOnly: true
          description: Null until the portal has a domain for orders.
        public:
          type: boolean
          description: Anyone may call it, with no key.
        created_at:
          type: string
          format: date-time
      required:
      - id
      - name
      - project
      - public
      - url
    NewServiceKey:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        named_service:
          type: integer
        name:
          type: string
          maxLength: 100
        prefix:
          type: string
          maxLength: 16
        created_by:
          type: string
          nullable: true
        created_at:
          type: string
          format: date-time
        expires_at:
          type: string
          format: date-time
          nullable: true
        last_used_at:
          type: string
          format: date-time
          nullable: true
        key:
          type: string
          description: It is not shown again.
      required:
      - created_by
      - id
      - key
      - name
      - named_service
      - prefix
    NewToken:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        name:
          type: string
          maxLength: 100
        prefix:
          type: string
          readOnly: true
        scope:
          enum:
          - full
          - order
          - read
          type: string
          x-spec-enum-id: 0a973ddf192f1800
        project:
          type: string
          nullable: true
          description: The only one that it reaches.
        created_at:
          type: string
          format: date-time
          readOnly: true
        expires_at:
          type: string
          format: date-time
        last_used_at:
          type: string
          format: date-time
          readOnly: true
          nullable: true
        token:
          type: string
          description: Shown this once.
      required:
      - created_at
      - expires_at
      - id
      - last_used_at
      - name
      - prefix
      - project
      - token
    Node:
      type: object
      properties:
        id:
          type: integer
        name:
          type: string
        pool:
          type: string
        state:
          type: string
          description: '`active`, `degraded` (a card is unhealthy), or why it is closed.'
        lifecycle:
          type: string
        cordoned:
          type: boolean
        quarantined:
          type: boolean
        health:
          type: string
        health_reason:
          type: string
        unschedulable:
          type: string
          description: As its back end reports.
        rack:
          type: string
        fabric:
          type: string
        clique:
          type: string
          description: Its NVLink clique, if it is in one.
        architecture:
          type: string
          description: Of its CPUs.
        dra:
          type: boolean
          description: Its cards are claimed through DRA.
        gpu_model:
          type: string
          description: Empty if it has no GPUs.
        gpu_product:
          type: string
          description: What it calls its GPUs.
        gpus:
          type: integer
        gpus_in_use:
          type: number
          readOnly: true
        gpus_unhealthy:
          type: integer
        cpus:
          type: number
          readOnly: true
        memory_gib:
          type: number
          readOnly: true
      required:
      - architecture
      - clique
      - cordoned
      - cpus
      - dra
      - fabric
      - gpu_model
      - gpu_product
      - gpus
      - gpus_in_use
      - gpus_unhealthy
      - health
      - health_reason
      - id
      - lifecycle
      - memory_gib
      - name
      - pool
      - quarantined
      - rack
      - state
      - unschedulable
    NodeDetail:
      type: object
      properties:
        id:
          type: integer
        name:
          type: string
        pool:
          type: string
        state:
          type: string
          description: '`active`, `degraded` (a card is unhealthy), or why it is closed.'
        lifecycle:
          type: string
        cordoned:
          type: boolean
        quarantined:
          type: boolean
        health:
          type: string
        health_reason:
          type: string
        unschedulable:
          type: string
          description: As its back end reports.
        rack:
          type: string
        fabric:
          type: string
        clique:
          type: string
          description: Its NVLink clique, if it is in one.
        architecture:
          type: string
          description: Of its CPUs.
        dra:
          type: boolean
          description: Its cards are claimed through DRA.
        gpu_model:
          type: string
          description: Empty if it has no GPUs.
        gpu_product:
          type: string
          description: What it calls its GPUs.
        gpus:
          type: integer
        gpus_in_use:
          type: number
          readOnly: true
        gpus_unhealthy:
          type: integer
        cpus:
          type: number
          readOnly: true
        memory_gib:
          type: number
          readOnly: true
        devices:
          type: array
          items:
            $ref: '#/components/schemas/Card'
          readOnly: true
      required:
      - architecture
      - clique
      - cordoned
      - cpus
      - devices
      - dra
      - fabric
      - gpu_model
      - gpu_product
      - gpus
      - gpus_in_use
      - gpus_unhealthy
      - health
      - health_reason
      - id
      - lifecycle
      - memory_gib
      - name
      - pool
      - quarantined
      - rack
      - state
      - unschedulable
    NodeScalingOutput:
      type: object
      properties:
        preset:
          type: string
        min_nodes:
          type: integer
        max_nodes:
          type: integer
        paused:
          type: boolean
        nodes:
          type: integer
        coming:
          type: integer
        leaving:
          type: integer
        retry_at:
          type: string
          format: date-time
          nullable: true
          description: After a request that brought no nodes.
        checked_at:
          type: string
          format: date-time
          nullable: true
        fault:
          type: string
      required:
      - checked_at
      - coming
      - fault
      - leaving
      - max_nodes
      - min_nodes
      - nodes
      - paused
      - preset
      - retry_at
    NoteInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        note:
          type: string
          maxLength: 500
    Notification:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        topic:
          type: string
          maxLength: 50
        subject:
          type: string
          maxLength: 300
        body:
          type: string
        link:
          type: string
          maxLength: 300
        created_at:
          type: string
          format: date-time
        read_at:
          type: string
          format: date-time
          nullable: true
      required:
      - id
      - subject
      - topic
    NotificationPreferences:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        muted_in_portal:
          type: array
          items:
            enum:
            - started
            - ended
            - time_limit
            - preempted
            - results
            - schedule
            - idle
            - entered
            - scaling
            - approval
            - reservation
            - maintenance
            - quota
            - budget
            - commitment
            - bundle
            - statement
            - report
            - access
            - webhook
            - health
            - teardown
            - accounting
            type: string
            x-spec-enum-id: c7f5a97b5645bb35
          maxItems: 23
        muted_by_email:
          type: array
          items:
            enum:
            - started
            - ended
            - time_limit
            - preempted
            - results
            - schedule
            - idle
            - entered
            - scaling
            - approval
            - reservation
            - maintenance
            - quota
            - budget
            - commitment
            - bundle
            - statement
            - report
            - access
            - webhook
            - health
            - teardown
            - accounting
            type: string
            x-spec-enum-id: c7f5a97b5645bb35
          maxItems: 23
      required:
      - muted_by_email
      - muted_in_portal
    NotificationPreferencesRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        muted_in_portal:
          type: array
          items:
            enum:
            - started
            - ended
            - time_limit
            - preempted
            - results
            - schedule
            - idle
            - entered
            - scaling
            - approval
            - reservation
            - maintenance
            - quota
            - budget
            - commitment
            - bundle
            - statement
            - report
            - access
            - webhook
            - health
            - teardown
            - accounting
            type: string
            x-spec-enum-id: c7f5a97b5645bb35
          maxItems: 23
        muted_by_email:
          type: array
          items:
            enum:
            - started
            - ended
            - time_limit
            - preempted
            - results
            - schedule
            - idle
            - entered
            - scaling
            - approval
            - reservation
            - maintenance
            - quota
            - budget
            - commitment
            - bundle
            - statement
            - report
            - access
            - webhook
            - health
            - teardown
            - accounting
            type: string
            x-spec-enum-id: c7f5a97b5645bb35
          maxItems: 23
      required:
      - muted_by_email
      - muted_in_portal
    Offer:
      type: object
      properties:
        site:
          type: string
        gpu_model:
          type: string
          nullable: true
        plan:
          type: string
        price:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: For a GPU-hour.
      required:
      - gpu_model
      - plan
      - price
      - site
    OpenInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        port:
          type: integer
          maximum: 65535
          minimum: 1
          description: By default, its first. It need not be listed.
    Operation:
      type: object
      properties:
        dry_run:
          type: boolean
        changed:
          type: integer
          description: How many were not in that state already.
        running_orders:
          type: array
          items:
            type: integer
        volumes:
          type: array
          items:
            type: integer
          description: Those whose data is nowhere else. They stay.
        networks:
          type: array
          items:
            type: integer
          description: Those of these pools. They stay.
        stranded_orders:
          type: array
          items:
            type: integer
          description: Waiting, with no other pool that could take them.
        reservations:
          type: array
          items:
            type: integer
        commitments:
          type: array
          items:
            type: integer
        capacity:
          type: array
          items:
            $ref: '#/components/schemas/Capacity'
        effects:
          type: array
          items:
            type: string
          description: What becomes of stopped work and of reservations.
      required:
      - capacity
      - changed
      - commitments
      - dry_run
      - effects
      - networks
      - reservations
      - running_orders
      - stranded_orders
      - volumes
    OperationInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        operation:
          enum:
          - cordon
          - uncordon
          - drain
          - maintain
          - activate
          - retire
          - release
          - mark_unhealthy
          - mark_healthy
          type: string
          x-spec-enum-id: eede34b867717427
        pools:
          type: array
          items:
            type: string
            minLength: 1
          description: Slugs.
          maxItems: 2000
        nodes:
          type: array
          items:
            type: integer
            maximum: 9223372036854775807
            minimum: 1
            format: int64
          description: Ids, in place of pools.
          maxItems: 2000
        devices:
          type: array
          items:
            type: integer
            maximum: 9223372036854775807
            minimum: 1
            format: int64
          description: Ids, in place of pools.
          maxItems: 2000
        dry_run:
          type: boolean
          default: false
          description: Only say who would be affected.
      required:
      - operation
    Order:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        state:
          enum:
          - awaiting_approval
          - queued
          - starting
          - running
          - stopping
          - stopped
          - succeeded
          - failed
          - cancelled
          - rejected
          - expired
          type: string
          x-spec-enum-id: d13058741d0d6976
        reason:
          allOf:
          - $ref: '#/components/schemas/Reason'
          nullable: true
          description: Why it waits, stops or ended.
        rank:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: Its place in the queue.
        placement:
          allOf:
          - $ref: '#/components/schemas/Placement'
          nullable: true
          description: Its current or last run.
        preemptions:
          type: integer
          maximum: 2147483647
          minimum: 0
        retries:
          type: integer
          maximum: 32767
          minimum: 0
        exit_code:
          type: integer
          maximum: 2147483647
          minimum: -2147483648
          nullable: true
        created_at:
          type: string
          format: date-time
        started_at:
          type: string
          format: date-time
          nullable: true
        ended_at:
          type: string
          format: date-time
          nullable: true
        cost:
          type: string
          format: decimal
          example: '14.40'
          readOnly: true
          description: So far.
        service:
          type: string
        kind:
          enum:
          - job
          - notebook
          - inference
          - container
          - workspace
          - vm
          - machine
          - volume
          - network
          type: string
          x-spec-enum-id: 8538cffa784316fb
        project:
          type: string
        name:
          type: string
          maxLength: 100
        created_by:
          type: string
          nullable: true
        sweep:
          type: string
          format: uuid
          nullable: true
          description: Shared by the variants of one request.
        parent:
          type: integer
          nullable: true
          description: The service that it adds a replica to, or the notebook whose
            home it is.
        revision:
          type: integer
          maximum: 2147483647
          minimum: 0
          description: Rises when image, command or env change.
        plan:
          enum:
          - on-demand
          - committed
          - preemptible
          type: string
          x-spec-enum-id: 37ba38133a04e212
        beyond_commitment:
          enum:
          - wait
          - preemptible
          - on-demand
          type: string
          x-spec-enum-id: 5bb4dc4e8127ab5e
        site:
          type: string
          nullable: true
        gpu_model:
          type: string
          nullable: true
        reservation:
          type: integer
          nullable: true
        burst:
          type: boolean
        replicas:
          type: integer
          description: As it was ordered, or last scaled.
        gpus:
          type: number
          readOnly: true
        cpus:
          type: number
          readOnly: true
        memory_gib:
          type: number
          readOnly: true
        rdma:
          type: integer
          maximum: 2147483647
          minimum: 0
        mig_profile:
          type: string
          maxLength: 30
        min_gpu_memory_gib:
          type: number
          readOnly: true
        whole_node:
          type: boolean
        topology:
          enum:
          - preferred
          - required
          type: string
          x-spec-enum-id: a9d12ec4ff953591
        size:
          type: string
          maxLength: 63
        storage_gib:
          type: integer
          maximum: 2147483647
          minimum: 0
          description: Of a volume, or of a notebook's home.
        time_limit_s:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: Empty is open-ended.
        max_retries:
          type: integer
          maximum: 32767
          minimum: 0
        cost_tags:
          type: object
          additionalProperties:
            type: string
        image:
          type: string
          maxLength: 500
        command:
          type: array
          items:
            type: string
        args:
          type: array
          items:
            type: string
        env:
          type: object
          additionalProperties:
            type: string
        secrets:
          type: array
          items:
            type: string
        registry_credential:
          type: string
          maxLength: 100
        architecture:
          enum:
          - amd64
          - arm64
          - any
          - ''
          type: string
          x-spec-enum-id: cd2b473b3978ac7e
          title: CPU architecture
          description: Empty is its service's.
        gpu_vendor:
          type: string
          description: What its image needs.
          maxLength: 30
        cuda_version:
          type: string
          description: What its image needs.
          maxLength: 10
        ports:
          type: array
          items:
            type: integer
        ssh_key:
          type: string
        volumes:
          type: object
          additionalProperties:
            type: integer
          readOnly: true
        mounts:
          type: object
          additionalProperties:
            type: string
        network:
          type: integer
          nullable: true
          readOnly: true
        upload:
          type: string
          description: The digest of the folder that it starts in.
          maxLength: 32
        inputs:
          type: object
          additionalProperties:
            type: integer
        outputs:
          type: array
          items:
            type: string
        results:
          allOf:
          - $ref: '#/components/schemas/Results'
          nullable: true
          description: What its last run kept of its `outputs`.
        pool:
          type: string
          nullable: true
          description: The only one that it can be in, if there is one.
        restorable_until:
          type: string
          format: date-time
          nullable: true
          description: Of a volume that has ended.
        gpu_models:
          type: array
          items:
            type: string
          description: If it takes any of several. `placement` says which it got.
        after:
          type: array
          items:
            oneOf:
            - type: integer
            - type: string
          description: The ids of the orders and sweeps that it follows.
        not_before:
          type: string
          format: date-time
          nullable: true
          description: Its earliest start.
        chain:
          type: integer
          nullable: true
        priority:
          type: integer
          maximum: 32767
          minimum: -32768
          description: Among its project's waiting orders.
        paused:
          type: boolean
          description: It waits until it is released.
        signal:
          enum:
          - USR1
          - USR2
          - HUP
          - INT
          - TERM
          - ''
          type: string
          x-spec-enum-id: 462ae26276ca6dbf
          description: Sent ahead of its limit.
        signal_before_s:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
        due_at:
          type: string
          format: date-time
          nullable: true
          readOnly: true
          description: While it runs, when it reaches its time limit.
      required:
      - after
      - args
      - command
      - cost
      - cost_tags
      - cpus
      - created_by
      - due_at
      - env
      - gpu_model
      - gpu_models
      - gpus
      - id
      - inputs
      - kind
      - memory_gib
      - min_gpu_memory_gib
      - mounts
      - network
      - outputs
      - placement
      - pool
      - ports
      - project
      - reason
      - replicas
      - restorable_until
      - results
      - secrets
      - service
      - site
      - volumes
    OrderChangeInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        image:
          type: string
          nullable: true
          description: A container image; by default, the service's.
          maxLength: 500
        command:
          type: array
          items:
            type: string
          nullable: true
          description: A program and its arguments; no shell. It replaces the image's
            entry point.
          maxItems: 1000
        args:
          type: array
          items:
            type: string
          nullable: true
          description: Arguments for the image's entry point, or for `command`.
          maxItems: 1000
        env:
          type: object
          additionalProperties:
            type: string
          nullable: true
          description: Environment variables.
        time_limit_s:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: The whole limit, counted from its start.
        priority:
          type: integer
          maximum: 100
          minimum: -100
          nullable: true
          description: 'Among its project''s own waiting orders: higher goes first.'
        replicas:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: Of an inference service. Those that stay are not touched.
    OrderInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        image:
          type: string
          nullable: true
          description: A container image; by default, the service's.
          maxLength: 500
        command:
          type: array
          items:
            type: string
          nullable: true
          description: A program and its arguments; no shell. It replaces the image's
            entry point.
          maxItems: 1000
        args:
          type: array
          items:
            type: string
          nullable: true
          description: Arguments for the image's entry point, or for `command`.
          maxItems: 1000
        env:
          type: object
          additionalProperties:
            type: string
          nullable: true
          description: Environment variables.
        name:
          type: string
          nullable: true
          description: A label for people.
          maxLength: 100
        service:
          type: string
          minLength: 1
          description: A service's slug.
          maxLength: 200
        project:
          type: string
          minLength: 1
          description: As organisation/project.
          maxLength: 200
        plan:
          enum:
          - on-demand
          - committed
          - preemptible
          - null
          type: string
          x-spec-enum-id: 546a413de373b7d4
          nullable: true
          description: By default, on-demand.
        beyond_commitment:
          enum:
          - wait
          - preemptible
          - on-demand
          - null
          type: string
          x-spec-enum-id: eaf0ae99d0439af0
          nullable: true
          description: What a committed order does when its commitment is full.
        site:
          type: string
          nullable: true
          description: By default, the cheapest eligible site that can start it.
          maxLength: 200
        pool:
          type: string
          nullable: true
          description: Of a volume or a network. The orders that use it can run only
            there.
          maxLength: 200
        gpu_model:
          type: string
          nullable: true
          description: By default, the cheapest eligible model that can start it.
          maxLength: 200
        gpu_models:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 200
          nullable: true
          description: In place of `gpu_model`. It takes the cheapest of these that
            can start it.
          maxItems: 10
        reservation:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          nullable: true
          description: The id of a reservation to run in.
        burst:
          type: boolean
          nullable: true
          description: It may run on rented capacity.
        replicas:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: All start together, or none does.
        gpus:
          type: number
          minimum: 0
          nullable: true
          description: Per replica. Below 1 is a time-sliced share of a card.
          maximum: 1000000
        cpus:
          type: number
          minimum: 0
          nullable: true
          description: Per replica.
          maximum: 1000000
        memory_gib:
          type: number
          minimum: 0
          nullable: true
          description: Per replica.
          maximum: 1000000
        rdma:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: RDMA devices per replica.
        mig_profile:
          type: string
          nullable: true
          description: A MIG slice, such as 1g.10gb, in place of `gpus`.
          maxLength: 30
        gpu_vendor:
          type: string
          nullable: true
          description: 'Whose GPUs the image is built for: `nvidia`, `amd`, or `any`.
            By default that follows from the model, the service or the image''s name.'
          maxLength: 30
        cuda_version:
          type: string
          nullable: true
          description: What the image needs, such as 12.8. Nodes with an older driver
            are avoided.
          maxLength: 10
        architecture:
          enum:
          - amd64
          - arm64
          - any
          - null
          type: string
          x-spec-enum-id: e2b7924438298d7a
          nullable: true
          description: The CPUs that the image is built for, or for a volume those
            of the work that will mount it. By default the service's, or else amd64
            where there is a choice.
        min_gpu_memory_gib:
          type: number
          minimum: 0
          nullable: true
          description: Only cards or slices with at least this much memory.
          maximum: 1000000
        whole_node:
          type: boolean
          nullable: true
          description: Each replica has a node to itself.
        topology:
          enum:
          - preferred
          - required
          - null
          type: string
          x-spec-enum-id: f03f5d5fc4ee78f1
          nullable: true
          description: Whether one NVLink domain, and one clique or fabric, are a
            must.
        size:
          type: string
          nullable: true
          description: One of the service's named sizes.
          maxLength: 63
        storage_gib:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: Of a volume, or of a notebook's home.
        time_limit_s:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: It expires after running for this long.
        signal:
          type: string
          nullable: true
          description: 'Sent to a job ahead of its limit: USR1, USR2, HUP, INT, TERM.
            By default, USR1.'
          maxLength: 10
        signal_before_s:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: How long ahead the signal is sent. By default, 5 minutes.
        priority:
          type: integer
          maximum: 100
          minimum: -100
          nullable: true
          description: 'Among its project''s own waiting orders: higher goes first.'
        max_retries:
          type: integer
          maximum: 1000
          minimum: 0
          nullable: true
          description: How often a job that exits with an error is run again.
        after:
          type: array
          items:
            oneOf:
            - type: integer
            - type: string
          nullable: true
          description: Ids of orders and sweeps that must succeed first. If one does
            not, it is cancelled.
          maxItems: 1000
        not_before:
          type: string
          format: date-time
          nullable: true
          description: Its earliest start.
        cost_tags:
          type: object
          additionalProperties:
            type: string
            minLength: 1
          nullable: true
          description: Labels for the chargeback files.
        secrets:
          type: array
          items:
            type: string
            minLength: 1
          nullable: true
          description: Project secrets, by name.
          maxItems: 1000
        registry_credential:
          type: string
          nullable: true
          description: The name of one of the project's registry credentials.
          maxLength: 100
        ports:
          type: array
          items:
            type: integer
            maximum: 65535
            minimum: 1
          nullable: true
          description: The TCP ports that it serves.
          maxItems: 100
        ssh_key:
          type: string
          nullable: true
          description: A public key, for a machine or a virtual machine.
          maxLength: 16384
        volumes:
          type: object
          additionalProperties:
            type: integer
            maximum: 9223372036854775807
            minimum: 1
            format: int64
          nullable: true
          description: For each mount path, the id of a volume's order.
        mounts:
          type: object
          additionalProperties:
            type: string
            minLength: 1
            maxLength: 63
          nullable: true
          description: For each mount path, the name of a file system that a pool
            offers.
        upload:
          type: string
          nullable: true
          description: The id of one of the project's uploads. The command starts
            in a copy of it.
          maxLength: 64
        inputs:
          type: object
          additionalProperties:
            type: integer
            maximum: 9223372036854775807
            minimum: 1
            format: int64
          nullable: true
          description: For each path, the id of an order whose results are put there.
            It has ended, or is in `after`.
        outputs:
          type: array
          items:
            type: string
          nullable: true
          description: Files and folders to keep when a job ends.
          maxItems: 100
        network:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          nullable: true
          description: The id of a private network's order.
      required:
      - project
      - service
    OrderRejectionInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        note:
          type: string
          maxLength: 500
    Organisation:
      type: object
      properties:
        slug:
          type: string
          pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
          maxLength: 63
        name:
          type: string
          maxLength: 200
        residency:
          type: array
          items:
            type: string
        required_tags:
          type: array
          items:
            type: string
        is_suspended:
          type: boolean
          title: Suspended
          description: Nothing new of its starts, and nothing is deleted. What runs
            goes on, and is charged.
      required:
      - name
      - required_tags
      - residency
      - slug
    OutlookOutput:
      type: object
      properties:
        place:
          type: integer
          nullable: true
          description: In the queue, from 1.
        estimated_start:
          type: string
          format: date-time
          nullable: true
          description: Null if no start is in sight.
        remedy:
          type: string
          nullable: true
          description: What would unblock it.
      required:
      - estimated_start
      - place
      - remedy
    PaginatedAdviceOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/AdviceOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedAuditEventList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/AuditEvent'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedAvailabilityList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Availability'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedBudgetFieldsList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/BudgetFields'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedBundleFieldsList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/BundleFields'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedChainList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Chain'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedChargeOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/ChargeOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedCommitmentFieldsList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/CommitmentFields'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedCreditOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/CreditOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedDeliveryList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Delivery'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedEventList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Event'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedFleetPoolList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/FleetPool'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedGpuModelList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/GpuModel'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedGroupRoleList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/GroupRole'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedHostOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/HostOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedInboxItemList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/InboxItem'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedInvitationList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Invitation'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedLaneOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/LaneOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedMaintenanceOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/MaintenanceOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedMemberList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Member'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedNamedServiceList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/NamedService'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedNodeList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Node'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedNotificationList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Notification'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedOfferList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Offer'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedOrderList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Order'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedOrganisationList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Organisation'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedPoolFiguresOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/PoolFiguresOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedPoolList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Pool'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedPriceFieldsList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/PriceFields'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedProjectList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Project'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedQuotaList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Quota'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedQuotaRequestList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/QuotaRequest'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedReservationOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/ReservationOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedRevisionList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Revision'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedSavedReportOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/SavedReportOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedScaleUpOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/ScaleUpOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedScheduleList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Schedule'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedScheduleRunList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/ScheduleRun'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedSecretList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Secret'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedServiceAccountList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/ServiceAccount'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedServiceKeyList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/ServiceKey'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedServiceList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Service'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedSetupStepList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/SetupStep'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedShareList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Share'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedSiteList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Site'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedStatementOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/StatementOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedSupplyOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/SupplyOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedTemplateList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Template'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedTokenList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Token'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedTraceOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/TraceOutput'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedWaitingList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Waiting'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedWebhookList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Webhook'
        next:
          type: string
          format: uri
          nullable: true
    PaginatedWhatIfOutputList:
      type: object
      required:
      - results
      - next
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/WhatIfOutput'
        next:
          type: string
          format: uri
          nullable: true
    PassedOver:
      type: object
      properties:
        code:
          type: string
        message:
          type: string
        pool:
          type: string
        site:
          type: string
      required:
      - code
      - message
      - pool
      - site
    PatchedBudgetChangeRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        slug:
          type: string
          minLength: 1
        limit:
          type: string
          format: decimal
          example: '14.40'
          description: In the budget's unit.
        unit:
          enum:
          - money
          - gpu-hours
          type: string
          x-spec-enum-id: 68a9efbc2f28c657
        window:
          enum:
          - month
          - quarter
          - year
          - term
          type: string
          x-spec-enum-id: 7ce9bd1cbf9bf2a8
        starts_at:
          type: string
          format: date-time
          nullable: true
          description: Of the window `term`.
        ends_at:
          type: string
          format: date-time
          nullable: true
          description: The first moment outside the term.
        thresholds:
          type: array
          items:
            type: integer
          maxItems: 20
        hard:
          type: boolean
    PatchedOrderChangeInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        image:
          type: string
          nullable: true
          description: A container image; by default, the service's.
          maxLength: 500
        command:
          type: array
          items:
            type: string
          nullable: true
          description: A program and its arguments; no shell. It replaces the image's
            entry point.
          maxItems: 1000
        args:
          type: array
          items:
            type: string
          nullable: true
          description: Arguments for the image's entry point, or for `command`.
          maxItems: 1000
        env:
          type: object
          additionalProperties:
            type: string
          nullable: true
          description: Environment variables.
        time_limit_s:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: The whole limit, counted from its start.
        priority:
          type: integer
          maximum: 100
          minimum: -100
          nullable: true
          description: 'Among its project''s own waiting orders: higher goes first.'
        replicas:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: Of an inference service. Those that stay are not touched.
    PatchedProjectChangeRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        name:
          type: string
          maxLength: 200
        cost_centre:
          type: string
          maxLength: 100
        share_weight:
          type: integer
          maximum: 10000000
          minimum: 0
        is_active:
          type: boolean
          description: An archived project takes no new orders. Its waiting orders
            and its reservations are cancelled; work that runs, and volumes, go on
            and are charged.
        parent:
          type: string
          nullable: true
          minLength: 1
          description: As `vision` or `research/vision`. Null is none.
          maxLength: 127
        ends_at:
          type: string
          format: date-time
          nullable: true
          description: From its end it takes no orders, nor do the projects below
            it. Jobs run to their time limits, open-ended work stops with its lease,
            and volumes stay and are charged.
    PatchedProjectQuotaInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        gpu_model:
          type: string
          nullable: true
          minLength: 1
          description: Null counts all models.
        per_user:
          type: boolean
          default: false
          description: It limits each person there, not their sum.
        user:
          type: string
          nullable: true
          minLength: 1
          description: Whose exception to the per-user quota it is.
          maxLength: 150
        gpus:
          type: number
          format: double
          maximum: 10000000
          minimum: 0
          nullable: true
        cpus:
          type: integer
          maximum: 10000000
          minimum: 0
          nullable: true
        storage_gib:
          type: integer
          maximum: 10000000
          minimum: 0
          nullable: true
        networks:
          type: integer
          maximum: 10000000
          minimum: 0
          nullable: true
    PatchedPublicInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        public:
          type: boolean
          description: True needs an admin, and an operator's permission.
    PatchedReservationChangeRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        project:
          type: string
          minLength: 1
          description: As organisation/project.
          maxLength: 200
        site:
          type: string
          nullable: true
          description: By default, the cheapest eligible site with room.
          maxLength: 200
        gpu_model:
          type: string
          nullable: true
          description: By default, the cheapest eligible model with room.
          maxLength: 200
        gpus:
          type: integer
          maximum: 1000000
          minimum: 1
          description: Whole cards, in one pool.
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
        name:
          type: string
          nullable: true
          description: A label that only the project sees.
          maxLength: 100
    PatchedSavedReportInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        slug:
          type: string
          minLength: 1
          description: Its name, such as idle-gpus.
        by:
          type: string
          minLength: 1
          description: Up to 4 of organisation, department, project, user, cost_centre,
            service, site, model, plan, order and tag:KEY, with commas between them.
        period:
          type: string
          minLength: 1
          description: A month as YYYY-MM, days as YYYY-MM-DD..YYYY-MM-DD, or one
            of this-week, last-week, this-month, last-month, last-30-days, this-year,
            last-year.
        owner:
          type: string
          description: An organisation, or a project as research/vision, with all
            that is below it.
        where:
          type: array
          items:
            type: string
            minLength: 1
          description: A grouping and one of its keys, as user=ann or tag:grant=g-17.
            Rows must meet them all.
          maxItems: 10
        sort:
          type: string
          minLength: 1
          description: One of cost, allocated, idle, idle-cost, energy, failures,
            preemptions.
        mail:
          enum:
          - never
          - weekly
          - monthly
          type: string
          x-spec-enum-id: 269f389af5a76880
    PatchedScheduleInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        template:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          description: The id of what it orders.
        cron:
          type: string
          minLength: 1
          description: Minute, hour, day of month, month and day of week.
          maxLength: 200
        time_zone:
          type: string
          minLength: 1
          description: By default, UTC.
          maxLength: 64
        name:
          type: string
          minLength: 1
          description: By default, its template's.
          maxLength: 100
        overlap:
          type: boolean
          description: Run while the run before has not ended.
        catch_up:
          type: boolean
          description: Run the times that were missed, late.
    PatchedStorageChangeRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        storage_limit_gib:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: For operators.
        retention_days:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: 0 is for ever.
    PatchedWebhookChangeRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        name:
          type: string
          minLength: 1
          maxLength: 100
        url:
          type: string
          minLength: 1
          description: Never shown again, except for its host.
        events:
          type: array
          items:
            enum:
            - order
            - chain
            - schedule
            - reservation
            - budget
            - period
            - order.awaiting_approval
            - order.queued
            - order.starting
            - order.running
            - order.stopping
            - order.stopped
            - order.succeeded
            - order.failed
            - order.cancelled
            - order.rejected
            - order.expired
            - chain.active
            - chain.succeeded
            - chain.failed
            - chain.cancelled
            - schedule.ordered
            - schedule.skipped
            - schedule.missed
            - schedule.refused
            - schedule.paused
            - schedule.resumed
            - reservation.awaiting_approval
            - reservation.booked
            - reservation.active
            - reservation.ended
            - reservation.no_show
            - reservation.cancelled
            - reservation.rejected
            - reservation.changed
            - budget.reached
            - budget.forecast
            - period.closed
            type: string
            x-spec-enum-id: fa13c8521360c3d0
          maxItems: 100
        format:
          enum:
          - standard
          - slack
          type: string
          x-spec-enum-id: e6c52243bbf30f08
        is_active:
          type: boolean
    PeriodOutput:
      type: object
      properties:
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
        yours:
          type: integer
        held:
          type: integer
          description: By others.
        committed:
          type: integer
        maintenance:
          type: integer
        free:
          type: integer
          description: The standing pool, which may be running queued work.
      required:
      - committed
      - ends_at
      - free
      - held
      - maintenance
      - starts_at
      - yours
    Placement:
      type: object
      properties:
        site:
          type: string
        pool:
          type: string
        simulated:
          type: boolean
        gpu_model:
          type: string
          nullable: true
        plan:
          type: string
          description: Differs from the order's when it runs beyond its commitment.
        replicas:
          type: array
          items:
            $ref: '#/components/schemas/Replica'
      required:
      - gpu_model
      - plan
      - pool
      - replicas
      - simulated
      - site
    PlacementFailureOutput:
      type: object
      properties:
        pool:
          type: string
        code:
          type: string
        cause:
          type: string
        runs:
          type: integer
      required:
      - cause
      - code
      - pool
      - runs
    Pool:
      type: object
      properties:
        slug:
          type: string
          pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
          maxLength: 63
        site:
          type: string
        backend:
          enum:
          - simulated
          - kubernetes
          - baremetal
          type: string
          x-spec-enum-id: 90860d1c0b76b67a
          title: Back end
        lifecycle:
          enum:
          - provisioning
          - active
          - draining
          - maintenance
          - retired
          type: string
          x-spec-enum-id: 3591162b9d5cc394
        workloads:
          type: array
          items:
            type: string
        tags:
          type: array
          items:
            type: string
        dedicated_to:
          type: string
          nullable: true
        mig:
          type: boolean
          description: Idle cards may be cut into MIG slices.
        time_slicing:
          type: boolean
          description: Cards may be shared within an organisation.
        mounts:
          type: object
          additionalProperties:
            type: string
          readOnly: true
          description: 'By name: read-only or per-project.'
      required:
      - backend
      - dedicated_to
      - mounts
      - site
      - slug
      - tags
      - workloads
    PoolDifferencesOutput:
      type: object
      properties:
        pool:
          type: string
        fault:
          type: string
          description: Why nothing is known of it, or empty.
        is_anothers:
          type: boolean
          description: Another portal has it.
        gone:
          type: array
          items:
            type: integer
          description: Orders whose work is no longer there.
        due:
          type: array
          items:
            type: integer
          description: Orders that are there, and due to stop.
        unknown:
          type: array
          items:
            $ref: '#/components/schemas/UnknownWorkOutput'
          description: It is left alone.
        unchecked:
          type: array
          items:
            type: string
      required:
      - due
      - fault
      - gone
      - is_anothers
      - pool
      - unchecked
      - unknown
    PoolFiguresOutput:
      type: object
      properties:
        pool:
          type: string
        site:
          type: string
        gpus:
          type: integer
        hold_cap:
          type: integer
        held_now:
          type: integer
        since:
          type: string
          format: date-time
        held_hours:
          type: number
          format: double
        unused_held_hours:
          type: number
          format: double
        idle_hours:
          type: number
          format: double
        holds:
          type: integer
        no_shows:
          type: integer
        show_up_rate:
          type: number
          format: double
          nullable: true
      required:
      - gpus
      - held_hours
      - held_now
      - hold_cap
      - holds
      - idle_hours
      - no_shows
      - pool
      - show_up_rate
      - since
      - site
      - unused_held_hours
    PostingOutput:
      type: object
      properties:
        line:
          type: integer
        period:
          type: string
        amount:
          type: string
          format: decimal
          example: '14.40'
      required:
      - amount
      - line
      - period
    PreviewOutput:
      type: object
      properties:
        effects:
          type: array
          items:
            type: string
          description: What it would cost, and whom it would reach.
        notices:
          type: object
          additionalProperties:
            type: integer
          description: How many people would be told, by subject.
      required:
      - effects
      - notices
    PriceFields:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        id:
          type: integer
          readOnly: true
        meter:
          enum:
          - gpu
          - mig
          - share
          - cpu
          - memory
          - storage
          - network
          - egress
          - ''
          type: string
          x-spec-enum-id: 625a09ff43159297
          description: By default `gpu`. A discount has none.
        gpu_model:
          type: string
          nullable: true
        mig_profile:
          type: string
        plan:
          enum:
          - on-demand
          - committed
          - preemptible
          - ''
          type: string
          x-spec-enum-id: 546a413de373b7d4
        site:
          type: string
          nullable: true
        organisation:
          type: string
          nullable: true
        burst_pool:
          type: string
        rate:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: Null in a discount, and where a negotiated rate ends.
        discount:
          type: string
          format: decimal
          pattern: ^-?\d{0,3}(?:\.\d{0,2})?$
          nullable: true
          description: 'In place of `rate`: an organisation''s percentage off the
            list price. Null ends it.'
        valid_from:
          type: string
          format: date-time
      required:
      - id
      - rate
    PriceInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        meter:
          enum:
          - gpu
          - mig
          - share
          - cpu
          - memory
          - storage
          - network
          - egress
          - ''
          type: string
          x-spec-enum-id: 625a09ff43159297
          description: By default `gpu`. A discount has none.
        gpu_model:
          type: string
          minLength: 1
          nullable: true
        mig_profile:
          type: string
        plan:
          enum:
          - on-demand
          - committed
          - preemptible
          - ''
          type: string
          x-spec-enum-id: 546a413de373b7d4
        site:
          type: string
          minLength: 1
          nullable: true
        organisation:
          type: string
          minLength: 1
          nullable: true
        burst_pool:
          type: string
        rate:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: Null ends a negotiated rate.
        discount:
          type: string
          format: decimal
          pattern: ^-?\d{0,3}(?:\.\d{0,2})?$
          nullable: true
          description: 'In place of `rate`: an organisation''s percentage off the
            list price. Null ends it.'
        valid_from:
          type: string
          format: date-time
    Project:
      type: object
      properties:
        path:
          type: string
          readOnly: true
        organisation:
          type: string
        slug:
          type: string
          pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
          maxLength: 63
        name:
          type: string
          maxLength: 200
        cost_centre:
          type: string
          maxLength: 100
        required_tags:
          type: array
          items:
            type: string
        share_weight:
          type: integer
          maximum: 2147483647
          minimum: 0
          description: Its weight in fair share, against its siblings.
        is_active:
          type: boolean
          title: Active
          description: An archived project takes no new orders. Its waiting orders
            and its reservations are cancelled; work that runs, and volumes, go on
            and are charged.
        parent:
          type: string
          nullable: true
          description: Its path.
        ends_at:
          type: string
          format: date-time
          nullable: true
          title: Ends
          description: It is archived then, with the projects below it.
      required:
      - organisation
      - parent
      - path
      - required_tags
      - slug
    ProjectChangeRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        name:
          type: string
          maxLength: 200
        cost_centre:
          type: string
          maxLength: 100
        share_weight:
          type: integer
          maximum: 10000000
          minimum: 0
        is_active:
          type: boolean
          description: An archived project takes no new orders. Its waiting orders
            and its reservations are cancelled; work that runs, and volumes, go on
            and are charged.
        parent:
          type: string
          nullable: true
          minLength: 1
          description: As `vision` or `research/vision`. Null is none.
          maxLength: 127
        ends_at:
          type: string
          format: date-time
          nullable: true
          description: From its end it takes no orders, nor do the projects below
            it. Jobs run to their time limits, open-ended work stops with its lease,
            and volumes stay and are charged.
    ProjectInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        name:
          type: string
          maxLength: 200
        cost_centre:
          type: string
          maxLength: 100
        share_weight:
          type: integer
          maximum: 10000000
          minimum: 0
        is_active:
          type: boolean
          description: An archived project takes no new orders. Its waiting orders
            and its reservations are cancelled; work that runs, and volumes, go on
            and are charged.
        parent:
          type: string
          nullable: true
          minLength: 1
          description: As `vision` or `research/vision`. Null is none.
          maxLength: 127
        ends_at:
          type: string
          format: date-time
          nullable: true
          description: From its end it takes no orders, nor do the projects below
            it. Jobs run to their time limits, open-ended work stops with its lease,
            and volumes stay and are charged.
        organisation:
          type: string
          minLength: 1
        slug:
          type: string
          minLength: 1
          maxLength: 63
      required:
      - organisation
      - slug
    Quota:
      type: object
      properties:
        organisation:
          type: string
        project:
          type: string
          nullable: true
        gpu_model:
          type: string
          nullable: true
        per_user:
          type: boolean
          description: It limits each person. Without a `user`, the list shows your
            own use.
        user:
          type: string
          nullable: true
          description: Whose exception it is.
        gpus:
          type: number
          readOnly: true
          nullable: true
          description: The quota in force. Null does not limit.
        gpus_used:
          type: number
          readOnly: true
          description: By work outside commitments and reservations.
        gpus_set_aside:
          type: number
          readOnly: true
          description: For commitments and reservations, now.
        cpus:
          type: integer
          nullable: true
          description: Of orders without a GPU.
        storage_gib:
          type: integer
          nullable: true
        networks:
          type: integer
          nullable: true
      required:
      - cpus
      - gpu_model
      - gpus
      - gpus_set_aside
      - gpus_used
      - networks
      - organisation
      - per_user
      - project
      - storage_gib
      - user
    QuotaChange:
      type: object
      properties:
        dry_run:
          type: boolean
        gpus_taken:
          type: number
          readOnly: true
          description: By work, commitments and reservations.
        gpus_over:
          type: number
          readOnly: true
          description: New work waits, and some leases end.
        excesses:
          type: array
          items:
            type: string
          description: The other limits that are below their use.
        running_orders:
          type: array
          items:
            type: integer
        too_large_orders:
          type: array
          items:
            type: integer
          description: Waiting, and larger than the whole quota.
      required:
      - dry_run
      - excesses
      - gpus_over
      - gpus_taken
      - running_orders
      - too_large_orders
    QuotaChangeInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        tenant:
          type: string
          minLength: 1
          description: An organisation, or organisation/project.
          maxLength: 127
        gpu_model:
          type: string
          nullable: true
          minLength: 1
          description: Null is all models.
          maxLength: 100
        per_user:
          type: boolean
          default: false
          description: It limits each person there, not their sum.
        user:
          type: string
          nullable: true
          minLength: 1
          description: Whose exception to the per-user quota it is.
          maxLength: 150
        gpus:
          type: number
          format: double
          maximum: 1000000
          minimum: 0
          nullable: true
        cpus:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
        storage_gib:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
        networks:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
        dry_run:
          type: boolean
          default: false
          description: Only say who would be affected.
      required:
      - tenant
    QuotaDeclineInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        note:
          type: string
          maxLength: 500
    QuotaGrantInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        note:
          type: string
          maxLength: 500
        amount:
          type: number
          format: double
          maximum: 10000000
          minimum: 0
          description: Else as asked.
        until:
          type: string
          format: date-time
          nullable: true
          description: Else as asked. Null is for good.
    QuotaRequest:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        organisation:
          type: string
        project:
          type: string
          nullable: true
        gpu_model:
          type: string
          nullable: true
        user:
          type: string
          nullable: true
          description: Whose per-user quota it is for.
        amount:
          type: number
          format: double
          nullable: true
          readOnly: true
          description: The whole new quota that was asked for.
        granted:
          type: number
          format: double
          nullable: true
          readOnly: true
        created_by:
          type: string
          nullable: true
        resource:
          enum:
          - gpus
          - cpus
          - storage_gib
          - networks
          type: string
          x-spec-enum-id: 5f4f606832416895
        reason:
          type: string
          maxLength: 1000
        until:
          type: string
          format: date-time
          nullable: true
          description: As asked, then as granted. Empty is for good.
        created_at:
          type: string
          format: date-time
        state:
          enum:
          - pending
          - granted
          - declined
          - withdrawn
          - ended
          type: string
          x-spec-enum-id: 47593ff5897b8bc9
        note:
          type: string
          maxLength: 500
        decided_by:
          type: string
          maxLength: 150
        decided_at:
          type: string
          format: date-time
          nullable: true
      required:
      - amount
      - created_by
      - gpu_model
      - granted
      - id
      - organisation
      - project
      - reason
      - user
    QuotaRequestInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        tenant:
          type: string
          minLength: 1
          description: Whose quota. An organisation, as research, or one of its projects,
            as research/vision.
        gpu_model:
          type: string
          nullable: true
          minLength: 1
          description: Of a quota on one model.
        per_user:
          type: boolean
          default: false
          description: It is for your own per-user quota there.
        resource:
          enum:
          - gpus
          - cpus
          - storage_gib
          - networks
          type: string
          x-spec-enum-id: cc30bf123c074711
          default: gpus
        amount:
          type: number
          format: double
          maximum: 10000000
          minimum: 0
          description: The whole new quota.
        reason:
          type: string
          minLength: 1
          maxLength: 1000
        until:
          type: string
          format: date-time
          nullable: true
          description: Null is for good.
      required:
      - amount
      - reason
      - tenant
    QuoteOutput:
      type: object
      properties:
        hourly_price:
          type: string
          format: decimal
          example: '14.40'
          description: For the whole order, where it is expected to run.
        max_cost:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: If every try runs to its time limit, at the dearest place allowed.
            Null if it has no limit.
        estimated_start:
          type: string
          format: date-time
          nullable: true
          description: Null if no start is in sight.
        reason:
          allOf:
          - $ref: '#/components/schemas/Reason'
          nullable: true
          description: Why it would not start at once.
        site:
          type: string
          description: Where it is expected to run.
        gpu_model:
          type: string
          nullable: true
        plan:
          type: string
        expected_plan:
          type: string
          description: Differs from `plan` if the commitment will be full.
        fallback_price:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: The most an hour, if a committed order can come to run off
            its commitment. Otherwise null.
        commitment_ends_at:
          type: string
          format: date-time
          nullable: true
          description: If the order may outlast its commitment. From then on it is
            on-demand.
        gpus:
          type: number
          readOnly: true
          description: Per replica.
        replicas:
          type: integer
        simulated:
          type: boolean
        needs_approval:
          type: boolean
          description: The start assumes that it is approved at once.
        alternatives:
          type: array
          items:
            $ref: '#/components/schemas/AlternativeOutput'
          description: Up to three that are sooner or cheaper.
        gpu_models:
          type: array
          items:
            $ref: '#/components/schemas/ModelQuoteOutput'
          description: Each of the order's `gpu_models` by itself, the cheapest first.
      required:
      - alternatives
      - commitment_ends_at
      - estimated_start
      - expected_plan
      - fallback_price
      - gpu_model
      - gpu_models
      - gpus
      - hourly_price
      - max_cost
      - needs_approval
      - plan
      - reason
      - replicas
      - simulated
      - site
    Reason:
      type: object
      properties:
        code:
          type: string
        message:
          type: string
          readOnly: true
      required:
      - code
      - message
    RejectionInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        note:
          type: string
          maxLength: 500
    ReplayOutput:
      type: object
      properties:
        jobs:
          type: integer
        mean_wait_s:
          type: integer
        p95_wait_s:
          type: integer
        longest_wait_s:
          type: integer
        gpus:
          type: number
          format: double
          description: The mean over the period.
        never_fit:
          type: integer
        still_waiting:
          type: integer
        preemptions:
          type: integer
        refused_holds:
          type: integer
        utilisation:
          type: number
          format: double
          description: From 0 to 1.
        used_gpu_hours:
          type: number
          format: double
        idle_gpu_hours:
          type: number
          format: double
        cost:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: Of all GPU-hours, used or idle. Null without a price.
      required:
      - cost
      - gpus
      - idle_gpu_hours
      - jobs
      - longest_wait_s
      - mean_wait_s
      - never_fit
      - p95_wait_s
      - preemptions
      - refused_holds
      - still_waiting
      - used_gpu_hours
      - utilisation
    Replica:
      type: object
      properties:
        node:
          type: string
          nullable: true
        devices:
          type: array
          items:
            type: integer
      required:
      - devices
      - node
    ReplicaScalingInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        max_replicas:
          type: integer
          maximum: 10000
          minimum: 1
          title: Most replicas
        target_queue:
          type: integer
          maximum: 1000000
          minimum: 1
          title: Waiting requests a replica
          description: Replicas are added while more than this wait for each.
        cooldown_s:
          type: integer
          maximum: 86400
          minimum: 0
          title: Cool-down (seconds)
          description: A replica goes once it has not been needed for this long.
        metric:
          type: string
          minLength: 1
          description: A gauge of waiting requests, which each replica exports.
          pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
          maxLength: 200
      required:
      - max_replicas
    ReplicaScalingOutput:
      type: object
      properties:
        max_replicas:
          type: integer
          maximum: 10000
          minimum: 1
          title: Most replicas
        target_queue:
          type: integer
          maximum: 1000000
          minimum: 1
          title: Waiting requests a replica
          description: Replicas are added while more than this wait for each.
        cooldown_s:
          type: integer
          maximum: 86400
          minimum: 0
          title: Cool-down (seconds)
          description: A replica goes once it has not been needed for this long.
        metric:
          type: string
          description: A gauge of waiting requests, which each replica exports.
          pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
          maxLength: 200
        min_replicas:
          type: integer
        replicas:
          type: integer
          description: With those that wait to start.
        queue:
          type: number
          format: double
          readOnly: true
          nullable: true
          description: Its last reading, over all replicas.
        polled_at:
          type: string
          format: date-time
          readOnly: true
          nullable: true
        fault:
          type: string
          readOnly: true
          description: Why the metric is missing.
        obstacle:
          type: string
          readOnly: true
          description: Why a replica could not be added.
      required:
      - fault
      - max_replicas
      - min_replicas
      - obstacle
      - polled_at
      - queue
      - replicas
    RerunInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        from_step:
          type: string
          nullable: true
          minLength: 1
          description: It is run again though it succeeded, with all that follows
            it.
          maxLength: 63
        body:
          allOf:
          - $ref: '#/components/schemas/ChainInputRequest'
          nullable: true
          description: It replaces the chain's. Steps are matched by name.
    ReservationInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        project:
          type: string
          minLength: 1
          description: As organisation/project.
          maxLength: 200
        site:
          type: string
          nullable: true
          description: By default, the cheapest eligible site with room.
          maxLength: 200
        gpu_model:
          type: string
          nullable: true
          description: By default, the cheapest eligible model with room.
          maxLength: 200
        gpus:
          type: integer
          maximum: 1000000
          minimum: 1
          description: Whole cards, in one pool.
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
        name:
          type: string
          nullable: true
          description: A label that only the project sees.
          maxLength: 100
        commitment:
          type: string
          nullable: true
          description: The slug of a commitment to draw on, which then pays for it.
          maxLength: 200
        workload:
          enum:
          - training
          - inference
          - general
          type: string
          x-spec-enum-id: 0f898f57d8774d02
          description: The class that its pool must take.
        repeat:
          enum:
          - daily
          - weekdays
          - weekly
          - null
          type: string
          x-spec-enum-id: f5e9bf3c81c559b5
          nullable: true
        occurrences:
          type: integer
          description: Of a series, the first included.
        time_zone:
          type: string
          nullable: true
          description: The zone whose local time a series keeps; by default, your
            profile's or UTC.
          maxLength: 64
      required:
      - ends_at
      - gpus
      - project
      - starts_at
    ReservationOutput:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        name:
          type: string
          maxLength: 100
        state:
          enum:
          - awaiting_approval
          - booked
          - active
          - ended
          - no_show
          - cancelled
          - rejected
          type: string
          x-spec-enum-id: db3c4865e8f532e3
        project:
          type: string
        site:
          type: string
        gpu_model:
          type: string
        pool:
          type: string
        gpus:
          type: integer
          maximum: 2147483647
          minimum: 0
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/HeldNode'
          readOnly: true
        commitment:
          type: string
          nullable: true
        series:
          type: integer
          nullable: true
        free_until:
          type: string
          format: date-time
          description: Until then it can be cancelled or made smaller at no cost.
        first_used_at:
          type: string
          format: date-time
          nullable: true
        short_since:
          type: string
          format: date-time
          nullable: true
          description: It has lacked a working card since then.
        note:
          type: string
          description: Why it was rejected or cancelled.
          maxLength: 500
        cost:
          allOf:
          - $ref: '#/components/schemas/HoldCostOutput'
          readOnly: true
      required:
      - commitment
      - cost
      - ends_at
      - free_until
      - gpu_model
      - gpus
      - id
      - nodes
      - pool
      - project
      - site
      - starts_at
    Result:
      type: object
      properties:
        path:
          type: string
          readOnly: true
        bytes:
          type: integer
        modified_at:
          type: string
          format: date-time
          nullable: true
          readOnly: true
        link_to:
          type: string
          nullable: true
          readOnly: true
          description: Null unless it is a symbolic link.
      required:
      - bytes
      - link_to
      - modified_at
      - path
    ResultList:
      type: object
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/Result'
        next:
          type: string
          format: uri
          nullable: true
      required:
      - next
      - results
    Results:
      type: object
      properties:
        files:
          type: integer
        bytes:
          type: integer
        missing:
          type: array
          items:
            type: string
          description: Outputs that it never wrote.
        problem:
          type: string
          nullable: true
          description: Why some or all could not be saved.
      required:
      - bytes
      - files
      - missing
      - problem
    ReversalInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        reason:
          type: string
          minLength: 1
          maxLength: 300
      required:
      - reason
    Revision:
      type: object
      properties:
        number:
          type: integer
          maximum: 2147483647
          minimum: 0
        image:
          type: string
          maxLength: 500
        command:
          type: array
          items:
            type: string
        args:
          type: array
          items:
            type: string
        env:
          type: object
          additionalProperties:
            type: string
      required:
      - args
      - command
      - env
      - image
      - number
    Role:
      type: object
      properties:
        organisation:
          type: string
        project:
          type: string
          nullable: true
          description: Null is all of the organisation's.
        role:
          type: string
      required:
      - organisation
      - project
      - role
    RollbackInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        revision:
          type: integer
          minimum: 1
          description: By default, the one before.
    SavedReportInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        slug:
          type: string
          minLength: 1
          description: Its name, such as idle-gpus.
        by:
          type: string
          minLength: 1
          description: Up to 4 of organisation, department, project, user, cost_centre,
            service, site, model, plan, order and tag:KEY, with commas between them.
        period:
          type: string
          minLength: 1
          description: A month as YYYY-MM, days as YYYY-MM-DD..YYYY-MM-DD, or one
            of this-week, last-week, this-month, last-month, last-30-days, this-year,
            last-year.
        owner:
          type: string
          description: An organisation, or a project as research/vision, with all
            that is below it.
        where:
          type: array
          items:
            type: string
            minLength: 1
          description: A grouping and one of its keys, as user=ann or tag:grant=g-17.
            Rows must meet them all.
          maxItems: 10
        sort:
          type: string
          minLength: 1
          description: One of cost, allocated, idle, idle-cost, energy, failures,
            preemptions.
        mail:
          enum:
          - never
          - weekly
          - monthly
          type: string
          x-spec-enum-id: 269f389af5a76880
      required:
      - slug
    SavedReportOutput:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        slug:
          type: string
          title: Name
          description: Such as idle-gpus.
          pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
          maxLength: 63
        by:
          type: string
          description: Groupings, with commas between them.
          maxLength: 300
        period:
          type: string
          description: Such as last-week, this-year, 2027-03 or 2027-03-01..2027-03-15.
          maxLength: 30
        owner:
          type: string
          description: An organisation or project. Empty is all that its user may
            see.
          maxLength: 127
        where:
          type: array
          items:
            type: string
        sort:
          type: string
          description: The figure that orders it, such as idle.
          maxLength: 20
        mail:
          type: string
          description: never, weekly or monthly.
        url:
          type: string
          readOnly: true
          description: The route that gives its figures.
      required:
      - id
      - mail
      - slug
      - url
      - where
    ScaleUpOutput:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        pool:
          type: string
        state:
          type: string
          description: waiting, arrived, withdrawn, timed_out, failed
        nodes:
          type: integer
          maximum: 2147483647
          minimum: 0
        arrived:
          type: integer
          maximum: 2147483647
          minimum: 0
        orders:
          type: array
          items:
            type: integer
        cause:
          type: string
        asked_at:
          type: string
          format: date-time
        ended_at:
          type: string
          format: date-time
          nullable: true
        latency_s:
          type: number
          format: double
          nullable: true
      required:
      - id
      - latency_s
      - nodes
      - orders
      - pool
      - state
    Schedule:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        project:
          type: string
        name:
          type: string
          maxLength: 100
        template:
          type: integer
        owner:
          type: string
          nullable: true
          description: Whoever last changed it. It orders in their name.
        cron:
          type: string
          maxLength: 200
        description:
          type: string
          readOnly: true
          description: Its `cron` in words.
        time_zone:
          type: string
          maxLength: 64
        overlap:
          type: boolean
          description: It runs while an earlier run has not ended.
        catch_up:
          type: boolean
          description: Times that were missed are run late.
        paused:
          allOf:
          - $ref: '#/components/schemas/Reason'
          nullable: true
          description: Why it is paused. Null if it is not.
        next_at:
          type: string
          format: date-time
          nullable: true
          description: The first due time that has no run. Empty while it is paused.
        created_at:
          type: string
          format: date-time
      required:
      - cron
      - description
      - id
      - name
      - owner
      - paused
      - project
      - template
      - time_zone
    ScheduleInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        template:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          description: The id of what it orders.
        cron:
          type: string
          minLength: 1
          description: Minute, hour, day of month, month and day of week.
          maxLength: 200
        time_zone:
          type: string
          minLength: 1
          description: By default, UTC.
          maxLength: 64
        name:
          type: string
          minLength: 1
          description: By default, its template's.
          maxLength: 100
        overlap:
          type: boolean
          description: Run while the run before has not ended.
        catch_up:
          type: boolean
          description: Run the times that were missed, late.
      required:
      - cron
      - template
    ScheduleRun:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        due_at:
          type: string
          format: date-time
        outcome:
          enum:
          - ordered
          - skipped
          - missed
          - refused
          type: string
          x-spec-enum-id: 53b26acd48fba149
        reason:
          allOf:
          - $ref: '#/components/schemas/Reason'
          nullable: true
          description: Why nothing was ordered.
        order:
          type: integer
          nullable: true
          description: Of a sweep, the first.
        chain:
          type: integer
          nullable: true
      required:
      - due_at
      - id
      - outcome
      - reason
    Secret:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        project:
          type: string
        name:
          type: string
          description: A variable's name is also its name in the environment.
          maxLength: 100
        type:
          enum:
          - variable
          - registry
          type: string
          x-spec-enum-id: af481ef5f3ed1314
        server:
          type: string
          maxLength: 253
        username:
          type: string
          maxLength: 200
        updated_at:
          type: string
          format: date-time
      required:
      - id
      - name
      - project
    SecretInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        project:
          type: string
          minLength: 1
          description: As organisation/project.
        name:
          type: string
          minLength: 1
        type:
          enum:
          - variable
          - registry
          type: string
          x-spec-enum-id: da1500f84923531b
        value:
          type: string
          minLength: 1
          description: Of a registry credential, the password.
        server:
          type: string
          minLength: 1
          maxLength: 200
        username:
          type: string
          minLength: 1
          maxLength: 200
      required:
      - name
      - project
      - value
    SentInvitation:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        email:
          type: string
          format: email
          maxLength: 150
        organisation:
          type: string
        project:
          type: string
          nullable: true
          description: Null is all of the organisation's.
        role:
          enum:
          - viewer
          - member
          - admin
          type: string
          x-spec-enum-id: cccf3cb44a707a16
        invited_by:
          type: string
        expires_at:
          type: string
          format: date-time
        link:
          type: string
          nullable: true
          description: Null when it was mailed. Otherwise, pass it on.
      required:
      - email
      - expires_at
      - id
      - invited_by
      - link
      - organisation
      - project
    Service:
      type: object
      properties:
        gpu_models:
          type: array
          items:
            type: string
          description: Empty allows all.
        gpus:
          type: array
          items:
            type: number
            format: double
          description: Per replica. Empty allows all.
        mig_profiles:
          type: array
          items:
            type: string
        allowed_images:
          type: array
          items:
            type: string
        command:
          type: array
          items:
            type: string
          description: Runs when an order gives neither `command` nor `args`.
        cpus_per_gpu:
          type: number
          format: double
        memory_gib_per_gpu:
          type: number
          format: double
        default_time_limit_s:
          type: integer
          nullable: true
        max_time_limit_s:
          type: integer
          nullable: true
        order_fields:
          type: array
          items:
            type: string
          readOnly: true
          description: The fields that its orders take.
        slug:
          type: string
          pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
          maxLength: 63
        name:
          type: string
          maxLength: 200
        description:
          type: string
        kind:
          enum:
          - job
          - notebook
          - inference
          - container
          - workspace
          - vm
          - machine
          - volume
          - network
          type: string
          x-spec-enum-id: 8538cffa784316fb
        workload:
          enum:
          - training
          - inference
          - general
          type: string
          x-spec-enum-id: df0f429e63cce044
        gpu_vendor:
          type: string
          description: Its images run only on this vendor's GPUs. Empty leaves that
            to each order.
          maxLength: 30
        sizes:
          description: Named sizes; an order picks one.
        max_replicas:
          type: integer
          maximum: 2147483647
          minimum: 1
        image:
          type: string
          description: The default image.
          maxLength: 500
        architecture:
          enum:
          - amd64
          - arm64
          - any
          - ''
          type: string
          x-spec-enum-id: cd2b473b3978ac7e
          title: CPU architecture
          description: Of orders that name none. Empty is amd64 where there is a choice.
            `any` is for the default image.
        requires_approval:
          type: boolean
      required:
      - allowed_images
      - command
      - cpus_per_gpu
      - default_time_limit_s
      - gpu_models
      - gpus
      - max_time_limit_s
      - memory_gib_per_gpu
      - mig_profiles
      - name
      - order_fields
      - slug
    ServiceAccount:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        name:
          type: string
          pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
          maxLength: 63
        username:
          type: string
          description: On its orders and in the audit trail.
        organisation:
          type: string
        project:
          type: string
          nullable: true
          description: Null is all of the organisation's.
        role:
          enum:
          - viewer
          - member
          - admin
          type: string
          x-spec-enum-id: cccf3cb44a707a16
        created_at:
          type: string
          format: date-time
        tokens:
          type: array
          items:
            $ref: '#/components/schemas/Token'
      required:
      - id
      - name
      - organisation
      - project
      - tokens
      - username
    ServiceAccountInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        tenant:
          type: string
          minLength: 1
          description: An organisation, as research, or one of its projects, as research/vision.
        name:
          type: string
          minLength: 1
          maxLength: 63
        role:
          enum:
          - viewer
          - member
          - admin
          type: string
          x-spec-enum-id: fa244e44851b970d
          default: member
      required:
      - name
      - tenant
    ServiceKey:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        named_service:
          type: integer
        name:
          type: string
          maxLength: 100
        prefix:
          type: string
          maxLength: 16
        created_by:
          type: string
          nullable: true
        created_at:
          type: string
          format: date-time
        expires_at:
          type: string
          format: date-time
          nullable: true
        last_used_at:
          type: string
          format: date-time
          nullable: true
      required:
      - created_by
      - id
      - name
      - named_service
      - prefix
    ServiceKeyInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        named_service:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
        name:
          type: string
          minLength: 1
          description: What will use it.
          maxLength: 100
        days:
          type: integer
          description: By default, it lasts until it is revoked.
      required:
      - name
      - named_service
    ServiceTokenInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        name:
          type: string
          minLength: 1
          maxLength: 100
        days:
          type: integer
          maximum: 730
          minimum: 1
          default: 90
        scope:
          enum:
          - full
          - order
          - read
          type: string
          x-spec-enum-id: 1332dd357ff6b59e
          default: full
      required:
      - name
    SetupStep:
      type: object
      properties:
        code:
          type: string
        title:
          type: string
        done:
          type: boolean
      required:
      - code
      - done
      - title
    Share:
      type: object
      properties:
        organisation:
          type: string
        project:
          type: string
          nullable: true
          description: Null in the organisation's own row.
        weight:
          type: number
          format: double
        entitled:
          type: number
          format: double
          description: Its part of the estate, from 0 to 1.
        holding:
          type: number
          format: double
          description: The dominant share that it holds now.
        dominant:
          type: string
          description: The resource of that share.
        past:
          type: number
          format: double
          description: The decayed mean of its dominant share.
        usage:
          type: number
          format: double
          description: Past and present together.
        factor:
          type: number
          format: double
          description: Higher raises its rank; 0.5 is its share.
      required:
      - dominant
      - entitled
      - factor
      - holding
      - organisation
      - past
      - project
      - usage
      - weight
    SignInPolicyFields:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        require_totp:
          enum:
          - nobody
          - staff
          - everyone
          type: string
          x-spec-enum-id: 4c9f367d7c4ae942
          description: Staff are operators and finance.
      required:
      - require_totp
    SignInPolicyFieldsRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        require_totp:
          enum:
          - nobody
          - staff
          - everyone
          type: string
          x-spec-enum-id: 4c9f367d7c4ae942
          description: Staff are operators and finance.
      required:
      - require_totp
    Site:
      type: object
      properties:
        slug:
          type: string
          pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
          maxLength: 63
        name:
          type: string
          maxLength: 200
        country:
          type: string
          pattern: ^[A-Z]{2}$
          maxLength: 2
        residency:
          type: array
          items:
            type: string
      required:
      - country
      - name
      - residency
      - slug
    SizingOutput:
      type: object
      properties:
        pool:
          type: string
          description: Empty where there is only one.
        target_p95_wait_s:
          type: integer
        answer:
          allOf:
          - $ref: '#/components/schemas/TrialOutput'
          nullable: true
          description: Null if no size that was tried meets the target.
        tries:
          type: array
          items:
            $ref: '#/components/schemas/TrialOutput'
      required:
      - answer
      - pool
      - target_p95_wait_s
      - tries
    SpreadOutput:
      type: object
      properties:
        runs:
          type: integer
        median_s:
          type: integer
          nullable: true
        p95_s:
          type: integer
          nullable: true
        longest_s:
          type: integer
          nullable: true
        bands:
          type: array
          items:
            $ref: '#/components/schemas/BandOutput'
      required:
      - bands
      - longest_s
      - median_s
      - p95_s
      - runs
    StatementOutput:
      type: object
      properties:
        number:
          type: string
          maxLength: 20
        period:
          type: string
        organisation:
          type: string
        showback:
          type: boolean
        total:
          type: string
          format: decimal
          example: '14.40'
        currency:
          type: string
        issued_at:
          type: string
          format: date-time
      required:
      - currency
      - issued_at
      - number
      - organisation
      - period
      - showback
      - total
    Step:
      type: object
      properties:
        step:
          type: string
          description: requirements, boundaries, capacity or placement.
        title:
          type: string
        details:
          type: array
          items:
            type: string
      required:
      - details
      - step
      - title
    StepInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        image:
          type: string
          nullable: true
          description: A container image; by default, the service's.
          maxLength: 500
        command:
          type: array
          items:
            type: string
          nullable: true
          description: A program and its arguments; no shell. It replaces the image's
            entry point.
          maxItems: 1000
        args:
          type: array
          items:
            type: string
          nullable: true
          description: Arguments for the image's entry point, or for `command`.
          maxItems: 1000
        env:
          type: object
          additionalProperties:
            type: string
          nullable: true
          description: Environment variables.
        name:
          type: string
          nullable: true
          description: A label for people.
          maxLength: 100
        service:
          type: string
          nullable: true
          minLength: 1
          description: By default, the chain's.
          maxLength: 200
        plan:
          enum:
          - on-demand
          - committed
          - preemptible
          - null
          type: string
          x-spec-enum-id: 546a413de373b7d4
          nullable: true
          description: By default, on-demand.
        beyond_commitment:
          enum:
          - wait
          - preemptible
          - on-demand
          - null
          type: string
          x-spec-enum-id: eaf0ae99d0439af0
          nullable: true
          description: What a committed order does when its commitment is full.
        site:
          type: string
          nullable: true
          description: By default, the cheapest eligible site that can start it.
          maxLength: 200
        pool:
          type: string
          nullable: true
          description: Of a volume or a network. The orders that use it can run only
            there.
          maxLength: 200
        gpu_model:
          type: string
          nullable: true
          description: By default, the cheapest eligible model that can start it.
          maxLength: 200
        gpu_models:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 200
          nullable: true
          description: In place of `gpu_model`. It takes the cheapest of these that
            can start it.
          maxItems: 10
        reservation:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          nullable: true
          description: The id of a reservation to run in.
        burst:
          type: boolean
          nullable: true
          description: It may run on rented capacity.
        replicas:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: All start together, or none does.
        gpus:
          type: number
          minimum: 0
          nullable: true
          description: Per replica. Below 1 is a time-sliced share of a card.
          maximum: 1000000
        cpus:
          type: number
          minimum: 0
          nullable: true
          description: Per replica.
          maximum: 1000000
        memory_gib:
          type: number
          minimum: 0
          nullable: true
          description: Per replica.
          maximum: 1000000
        rdma:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: RDMA devices per replica.
        mig_profile:
          type: string
          nullable: true
          description: A MIG slice, such as 1g.10gb, in place of `gpus`.
          maxLength: 30
        gpu_vendor:
          type: string
          nullable: true
          description: 'Whose GPUs the image is built for: `nvidia`, `amd`, or `any`.
            By default that follows from the model, the service or the image''s name.'
          maxLength: 30
        cuda_version:
          type: string
          nullable: true
          description: What the image needs, such as 12.8. Nodes with an older driver
            are avoided.
          maxLength: 10
        architecture:
          enum:
          - amd64
          - arm64
          - any
          - null
          type: string
          x-spec-enum-id: e2b7924438298d7a
          nullable: true
          description: The CPUs that the image is built for, or for a volume those
            of the work that will mount it. By default the service's, or else amd64
            where there is a choice.
        min_gpu_memory_gib:
          type: number
          minimum: 0
          nullable: true
          description: Only cards or slices with at least this much memory.
          maximum: 1000000
        whole_node:
          type: boolean
          nullable: true
          description: Each replica has a node to itself.
        topology:
          enum:
          - preferred
          - required
          - null
          type: string
          x-spec-enum-id: f03f5d5fc4ee78f1
          nullable: true
          description: Whether one NVLink domain, and one clique or fabric, are a
            must.
        size:
          type: string
          nullable: true
          description: One of the service's named sizes.
          maxLength: 63
        storage_gib:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: Of a volume, or of a notebook's home.
        time_limit_s:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: It expires after running for this long.
        signal:
          type: string
          nullable: true
          description: 'Sent to a job ahead of its limit: USR1, USR2, HUP, INT, TERM.
            By default, USR1.'
          maxLength: 10
        signal_before_s:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: How long ahead the signal is sent. By default, 5 minutes.
        priority:
          type: integer
          maximum: 100
          minimum: -100
          nullable: true
          description: 'Among its project''s own waiting orders: higher goes first.'
        max_retries:
          type: integer
          maximum: 1000
          minimum: 0
          nullable: true
          description: How often a job that exits with an error is run again.
        after:
          type: array
          items:
            oneOf:
            - type: integer
            - type: string
          nullable: true
          description: Steps by name, and ids of orders and sweeps. By default, the
            step above; with `[]`, none.
          maxItems: 1000
        not_before:
          type: string
          format: date-time
          nullable: true
          description: Its earliest start.
        cost_tags:
          type: object
          additionalProperties:
            type: string
            minLength: 1
          nullable: true
          description: Labels for the chargeback files.
        secrets:
          type: array
          items:
            type: string
            minLength: 1
          nullable: true
          description: Project secrets, by name.
          maxItems: 1000
        registry_credential:
          type: string
          nullable: true
          description: The name of one of the project's registry credentials.
          maxLength: 100
        ports:
          type: array
          items:
            type: integer
            maximum: 65535
            minimum: 1
          nullable: true
          description: The TCP ports that it serves.
          maxItems: 100
        ssh_key:
          type: string
          nullable: true
          description: A public key, for a machine or a virtual machine.
          maxLength: 16384
        volumes:
          type: object
          additionalProperties:
            type: integer
            maximum: 9223372036854775807
            minimum: 1
            format: int64
          nullable: true
          description: For each mount path, the id of a volume's order.
        mounts:
          type: object
          additionalProperties:
            type: string
            minLength: 1
            maxLength: 63
          nullable: true
          description: For each mount path, the name of a file system that a pool
            offers.
        upload:
          type: string
          nullable: true
          description: The id of one of the project's uploads. The command starts
            in a copy of it.
          maxLength: 64
        inputs:
          type: object
          additionalProperties:
            oneOf:
            - type: integer
            - type: string
          nullable: true
          description: For each path, the step or order whose results are put there.
            By default, those that it follows.
        outputs:
          type: array
          items:
            type: string
          nullable: true
          description: Files and folders to keep when a job ends.
          maxItems: 100
        network:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          nullable: true
          description: The id of a private network's order.
        variants:
          type: array
          items:
            $ref: '#/components/schemas/VariantInputRequest'
          nullable: true
          description: They make it a sweep.
    StepQuoteOutput:
      type: object
      properties:
        name:
          type: string
        jobs:
          type: integer
          description: More than one for a sweep.
        site:
          type: string
          description: Where it is expected to run.
        gpu_model:
          type: string
          nullable: true
        plan:
          type: string
        gpus:
          type: number
          readOnly: true
          description: Per replica.
        replicas:
          type: integer
        hourly_price:
          type: string
          format: decimal
          example: '14.40'
          description: Of one job.
        max_cost:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
          description: Of all its jobs.
        estimated_start:
          type: string
          format: date-time
          nullable: true
        estimated_end:
          type: string
          format: date-time
          nullable: true
      required:
      - estimated_end
      - estimated_start
      - gpu_model
      - gpus
      - hourly_price
      - jobs
      - max_cost
      - name
      - plan
      - replicas
      - site
    Storage:
      type: object
      properties:
        limit_bytes:
          type: integer
        used_bytes:
          type: integer
        by_kind:
          type: object
          additionalProperties:
            type: integer
        retention_days:
          type: integer
          description: 0 is for ever.
        items:
          type: array
          items:
            $ref: '#/components/schemas/StorageItem'
          description: The 1,000 largest.
      required:
      - by_kind
      - items
      - limit_bytes
      - retention_days
      - used_bytes
    StorageFreed:
      type: object
      properties:
        freed_bytes:
          type: integer
      required:
      - freed_bytes
    StorageItem:
      type: object
      properties:
        kind:
          type: string
          description: '`log`, `upload` or `result`.'
        order:
          type: integer
          nullable: true
          description: Null for uploads, which orders share.
        bytes:
          type: integer
        deletable_bytes:
          type: integer
          description: What no live order or template needs.
        used_at:
          type: string
          format: date-time
      required:
      - bytes
      - deletable_bytes
      - kind
      - order
      - used_at
    SupplyOutput:
      type: object
      properties:
        pool:
          type: string
        autoscaling:
          allOf:
          - $ref: '#/components/schemas/NodeScalingOutput'
          nullable: true
        burst:
          allOf:
          - $ref: '#/components/schemas/BurstSpendingOutput'
          nullable: true
      required:
      - autoscaling
      - burst
      - pool
    SuspensionFields:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        is_suspended:
          type: boolean
          readOnly: true
        reason:
          type: string
          description: Its members see it.
          maxLength: 300
      required:
      - is_suspended
      - reason
    SuspensionFieldsRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        reason:
          type: string
          minLength: 1
          description: Its members see it.
          maxLength: 300
      required:
      - reason
    Sweep:
      type: object
      properties:
        sweep:
          type: string
          format: uuid
        results:
          type: array
          items:
            $ref: '#/components/schemas/Order'
      required:
      - results
      - sweep
    SweepInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        image:
          type: string
          nullable: true
          description: A container image; by default, the service's.
          maxLength: 500
        command:
          type: array
          items:
            type: string
          nullable: true
          description: A program and its arguments; no shell. It replaces the image's
            entry point.
          maxItems: 1000
        args:
          type: array
          items:
            type: string
          nullable: true
          description: Arguments for the image's entry point, or for `command`.
          maxItems: 1000
        env:
          type: object
          additionalProperties:
            type: string
          nullable: true
          description: Environment variables.
        name:
          type: string
          nullable: true
          description: A label for people.
          maxLength: 100
        service:
          type: string
          minLength: 1
          description: A service's slug.
          maxLength: 200
        project:
          type: string
          minLength: 1
          description: As organisation/project.
          maxLength: 200
        plan:
          enum:
          - on-demand
          - committed
          - preemptible
          - null
          type: string
          x-spec-enum-id: 546a413de373b7d4
          nullable: true
          description: By default, on-demand.
        beyond_commitment:
          enum:
          - wait
          - preemptible
          - on-demand
          - null
          type: string
          x-spec-enum-id: eaf0ae99d0439af0
          nullable: true
          description: What a committed order does when its commitment is full.
        site:
          type: string
          nullable: true
          description: By default, the cheapest eligible site that can start it.
          maxLength: 200
        pool:
          type: string
          nullable: true
          description: Of a volume or a network. The orders that use it can run only
            there.
          maxLength: 200
        gpu_model:
          type: string
          nullable: true
          description: By default, the cheapest eligible model that can start it.
          maxLength: 200
        gpu_models:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 200
          nullable: true
          description: In place of `gpu_model`. It takes the cheapest of these that
            can start it.
          maxItems: 10
        reservation:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          nullable: true
          description: The id of a reservation to run in.
        burst:
          type: boolean
          nullable: true
          description: It may run on rented capacity.
        replicas:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: All start together, or none does.
        gpus:
          type: number
          minimum: 0
          nullable: true
          description: Per replica. Below 1 is a time-sliced share of a card.
          maximum: 1000000
        cpus:
          type: number
          minimum: 0
          nullable: true
          description: Per replica.
          maximum: 1000000
        memory_gib:
          type: number
          minimum: 0
          nullable: true
          description: Per replica.
          maximum: 1000000
        rdma:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: RDMA devices per replica.
        mig_profile:
          type: string
          nullable: true
          description: A MIG slice, such as 1g.10gb, in place of `gpus`.
          maxLength: 30
        gpu_vendor:
          type: string
          nullable: true
          description: 'Whose GPUs the image is built for: `nvidia`, `amd`, or `any`.
            By default that follows from the model, the service or the image''s name.'
          maxLength: 30
        cuda_version:
          type: string
          nullable: true
          description: What the image needs, such as 12.8. Nodes with an older driver
            are avoided.
          maxLength: 10
        architecture:
          enum:
          - amd64
          - arm64
          - any
          - null
          type: string
          x-spec-enum-id: e2b7924438298d7a
          nullable: true
          description: The CPUs that the image is built for, or for a volume those
            of the work that will mount it. By default the service's, or else amd64
            where there is a choice.
        min_gpu_memory_gib:
          type: number
          minimum: 0
          nullable: true
          description: Only cards or slices with at least this much memory.
          maximum: 1000000
        whole_node:
          type: boolean
          nullable: true
          description: Each replica has a node to itself.
        topology:
          enum:
          - preferred
          - required
          - null
          type: string
          x-spec-enum-id: f03f5d5fc4ee78f1
          nullable: true
          description: Whether one NVLink domain, and one clique or fabric, are a
            must.
        size:
          type: string
          nullable: true
          description: One of the service's named sizes.
          maxLength: 63
        storage_gib:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: Of a volume, or of a notebook's home.
        time_limit_s:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: It expires after running for this long.
        signal:
          type: string
          nullable: true
          description: 'Sent to a job ahead of its limit: USR1, USR2, HUP, INT, TERM.
            By default, USR1.'
          maxLength: 10
        signal_before_s:
          type: integer
          maximum: 2147483647
          minimum: 1
          nullable: true
          description: How long ahead the signal is sent. By default, 5 minutes.
        priority:
          type: integer
          maximum: 100
          minimum: -100
          nullable: true
          description: 'Among its project''s own waiting orders: higher goes first.'
        max_retries:
          type: integer
          maximum: 1000
          minimum: 0
          nullable: true
          description: How often a job that exits with an error is run again.
        after:
          type: array
          items:
            oneOf:
            - type: integer
            - type: string
          nullable: true
          description: Ids of orders and sweeps that must succeed first. If one does
            not, it is cancelled.
          maxItems: 1000
        not_before:
          type: string
          format: date-time
          nullable: true
          description: Its earliest start.
        cost_tags:
          type: object
          additionalProperties:
            type: string
            minLength: 1
          nullable: true
          description: Labels for the chargeback files.
        secrets:
          type: array
          items:
            type: string
            minLength: 1
          nullable: true
          description: Project secrets, by name.
          maxItems: 1000
        registry_credential:
          type: string
          nullable: true
          description: The name of one of the project's registry credentials.
          maxLength: 100
        ports:
          type: array
          items:
            type: integer
            maximum: 65535
            minimum: 1
          nullable: true
          description: The TCP ports that it serves.
          maxItems: 100
        ssh_key:
          type: string
          nullable: true
          description: A public key, for a machine or a virtual machine.
          maxLength: 16384
        volumes:
          type: object
          additionalProperties:
            type: integer
            maximum: 9223372036854775807
            minimum: 1
            format: int64
          nullable: true
          description: For each mount path, the id of a volume's order.
        mounts:
          type: object
          additionalProperties:
            type: string
            minLength: 1
            maxLength: 63
          nullable: true
          description: For each mount path, the name of a file system that a pool
            offers.
        upload:
          type: string
          nullable: true
          description: The id of one of the project's uploads. The command starts
            in a copy of it.
          maxLength: 64
        inputs:
          type: object
          additionalProperties:
            type: integer
            maximum: 9223372036854775807
            minimum: 1
            format: int64
          nullable: true
          description: For each path, the id of an order whose results are put there.
            It has ended, or is in `after`.
        outputs:
          type: array
          items:
            type: string
          nullable: true
          description: Files and folders to keep when a job ends.
          maxItems: 100
        network:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          nullable: true
          description: The id of a private network's order.
        variants:
          type: array
          items:
            $ref: '#/components/schemas/VariantInputRequest'
          description: 'One order each: what it changes in the rest of the body.'
          minItems: 1
      required:
      - project
      - service
      - variants
    Template:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        project:
          type: string
        name:
          type: string
          maxLength: 100
        body:
          type: object
          additionalProperties: {}
          description: As `POST orders/` takes it; with `variants` or `steps`, as
            `sweeps/` or `chains/` does.
        updated_at:
          type: string
          format: date-time
      required:
      - body
      - id
      - name
      - project
    TemplateInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        name:
          type: string
          minLength: 1
          maxLength: 100
        body:
          $ref: '#/components/schemas/OrderInputRequest'
        variants:
          type: array
          items:
            $ref: '#/components/schemas/VariantInputRequest'
          description: They make it a sweep.
        steps:
          type: array
          items:
            $ref: '#/components/schemas/StepInputRequest'
          description: What each changes in the rest of the body.
        replace:
          type: boolean
          default: false
          description: Else a name that is in use is refused.
      required:
      - body
      - name
    Token:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        name:
          type: string
          maxLength: 100
        prefix:
          type: string
          readOnly: true
        scope:
          enum:
          - full
          - order
          - read
          type: string
          x-spec-enum-id: 0a973ddf192f1800
        project:
          type: string
          nullable: true
          description: The only one that it reaches.
        created_at:
          type: string
          format: date-time
          readOnly: true
        expires_at:
          type: string
          format: date-time
        last_used_at:
          type: string
          format: date-time
          readOnly: true
          nullable: true
      required:
      - created_at
      - expires_at
      - id
      - last_used_at
      - name
      - prefix
      - project
    TokenInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        name:
          type: string
          minLength: 1
          maxLength: 100
        days:
          type: integer
          maximum: 730
          minimum: 1
          default: 90
        scope:
          enum:
          - full
          - order
          - read
          type: string
          x-spec-enum-id: 1332dd357ff6b59e
          default: full
        project:
          type: string
          minLength: 1
          description: As organisation/project.
      required:
      - name
    TopUpFields:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        id:
          type: integer
          readOnly: true
        reference:
          type: string
          description: Unique in its budget.
          maxLength: 100
        amount:
          type: string
          format: decimal
          example: '14.40'
          description: In the budget's unit.
        added_at:
          type: string
          format: date-time
          readOnly: true
      required:
      - added_at
      - amount
      - id
      - reference
    TopUpFieldsRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        reference:
          type: string
          minLength: 1
          description: Unique in its budget.
          maxLength: 100
        amount:
          type: string
          format: decimal
          example: '14.40'
          description: In the budget's unit.
      required:
      - amount
      - reference
    TraceInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        jobs:
          type: string
          format: binary
          description: The output of `sacct --parsable2`, or a jobs.csv.
        nodes:
          type: string
          format: binary
          description: A nodes.csv. By default, the portal's own nodes.
        node_count:
          type: integer
          maximum: 20000
          minimum: 1
          description: 'In place of `nodes`: that many alike.'
        gpus_per_node:
          type: integer
          maximum: 128
          minimum: 1
          description: With `node_count`; 8 by default.
      required:
      - jobs
    TraceOutput:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        name:
          type: string
          maxLength: 200
        created_at:
          type: string
          format: date-time
        jobs:
          type: integer
          maximum: 2147483647
          minimum: 0
        nodes:
          type: integer
          maximum: 2147483647
          minimum: 0
        gpus:
          type: integer
          maximum: 2147483647
          minimum: 0
        period_s:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          description: From the first submission to the last.
        tenants:
          type: array
          items:
            type: string
        gpu_models:
          type: array
          items:
            type: string
        skipped:
          type: object
          additionalProperties:
            type: integer
          description: Rows of sacct, by reason.
        slurm_waits:
          allOf:
          - $ref: '#/components/schemas/WaitsOutput'
          nullable: true
      required:
      - gpu_models
      - gpus
      - id
      - jobs
      - name
      - nodes
      - period_s
      - skipped
      - slurm_waits
      - tenants
    TrialOutput:
      type: object
      properties:
        nodes:
          type: integer
        add_nodes:
          type: integer
        gpus:
          type: integer
        p95_wait_s:
          type: integer
        meets:
          type: boolean
      required:
      - add_nodes
      - gpus
      - meets
      - nodes
      - p95_wait_s
    UnknownWorkOutput:
      type: object
      properties:
        name:
          type: string
        removal:
          type: string
          description: The command that removes it.
      required:
      - name
      - removal
    UsageInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        key:
          type: string
          minLength: 1
          description: A request that repeats it posts nothing.
          maxLength: 200
        order:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
        meter:
          enum:
          - egress
          type: string
          x-spec-enum-id: f098880569ca4d3c
          default: egress
        bytes:
          type: integer
          minimum: 0
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
      required:
      - bytes
      - ends_at
      - key
      - order
      - starts_at
    UtilisationOutput:
      type: object
      properties:
        before:
          type: array
          items:
            type: number
            format: double
        after:
          type: array
          items:
            type: number
            format: double
      required:
      - after
      - before
    VariantInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        image:
          type: string
          nullable: true
          description: A container image; by default, the service's.
          maxLength: 500
        command:
          type: array
          items:
            type: string
          nullable: true
          description: A program and its arguments; no shell. It replaces the image's
            entry point.
          maxItems: 1000
        args:
          type: array
          items:
            type: string
          nullable: true
          description: Arguments for the image's entry point, or for `command`.
          maxItems: 1000
        env:
          type: object
          additionalProperties:
            type: string
          nullable: true
          description: Environment variables.
        name:
          type: string
          nullable: true
          description: A label for people.
          maxLength: 100
    Waiting:
      type: object
      properties:
        rank:
          type: integer
          nullable: true
          description: Null until a cycle ranks it.
        order:
          type: integer
        name:
          type: string
        project:
          type: string
        plan:
          type: string
        gpu_model:
          type: string
          nullable: true
        gpu_models:
          type: array
          items:
            type: string
        gpus:
          type: number
          readOnly: true
          description: Of all its replicas.
        tier:
          type: string
          nullable: true
        fair_share:
          type: number
          format: double
          nullable: true
        overdue:
          type: boolean
          description: It has waited the maximum wait, so nodes drain for it.
        queued_at:
          type: string
          format: date-time
        estimated_start:
          type: string
          format: date-time
          nullable: true
        reason:
          type: object
          additionalProperties:
            type: string
          nullable: true
          readOnly: true
          description: Its `code` and `message`.
      required:
      - estimated_start
      - fair_share
      - gpu_model
      - gpu_models
      - gpus
      - name
      - order
      - overdue
      - plan
      - project
      - queued_at
      - rank
      - reason
      - tier
    WaitsOutput:
      type: object
      properties:
        jobs:
          type: integer
        mean_wait_s:
          type: integer
        p95_wait_s:
          type: integer
        longest_wait_s:
          type: integer
      required:
      - jobs
      - longest_wait_s
      - mean_wait_s
      - p95_wait_s
    WaivedOutput:
      type: object
      properties:
        cause:
          type: string
          description: outage, out_of_service or operator.
        gpus:
          type: integer
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
          nullable: true
          description: Null while its cause lasts.
      required:
      - cause
      - ends_at
      - gpus
      - starts_at
    Webhook:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        organisation:
          type: string
          nullable: true
          description: Null hears of every tenant.
        project:
          type: string
          nullable: true
          description: Null is all of the organisation's.
        events:
          type: array
          items:
            type: string
        host:
          type: string
          maxLength: 300
        name:
          type: string
          maxLength: 100
        format:
          enum:
          - standard
          - slack
          type: string
          x-spec-enum-id: 59c24c739d0c3cc2
        is_active:
          type: boolean
          title: Active
        created_at:
          type: string
          format: date-time
        failures:
          type: integer
          maximum: 2147483647
          minimum: 0
          description: In a row.
      required:
      - events
      - host
      - id
      - name
      - organisation
      - project
    WebhookInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        name:
          type: string
          minLength: 1
          maxLength: 100
        url:
          type: string
          minLength: 1
          description: Never shown again, except for its host.
        events:
          type: array
          items:
            enum:
            - order
            - chain
            - schedule
            - reservation
            - budget
            - period
            - order.awaiting_approval
            - order.queued
            - order.starting
            - order.running
            - order.stopping
            - order.stopped
            - order.succeeded
            - order.failed
            - order.cancelled
            - order.rejected
            - order.expired
            - chain.active
            - chain.succeeded
            - chain.failed
            - chain.cancelled
            - schedule.ordered
            - schedule.skipped
            - schedule.missed
            - schedule.refused
            - schedule.paused
            - schedule.resumed
            - reservation.awaiting_approval
            - reservation.booked
            - reservation.active
            - reservation.ended
            - reservation.no_show
            - reservation.cancelled
            - reservation.rejected
            - reservation.changed
            - budget.reached
            - budget.forecast
            - period.closed
            type: string
            x-spec-enum-id: fa13c8521360c3d0
          maxItems: 100
        format:
          enum:
          - standard
          - slack
          type: string
          x-spec-enum-id: e6c52243bbf30f08
        is_active:
          type: boolean
        tenant:
          type: string
          minLength: 1
          description: An organisation, as research, or one of its projects, as research/vision.
            An operator may leave it out.
      required:
      - events
      - name
      - url
    WebhookWithSecret:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        organisation:
          type: string
          nullable: true
          description: Null hears of every tenant.
        project:
          type: string
          nullable: true
          description: Null is all of the organisation's.
        events:
          type: array
          items:
            type: string
        secret:
          type: string
          description: Signs its deliveries. Shown this once.
        host:
          type: string
          maxLength: 300
        name:
          type: string
          maxLength: 100
        format:
          enum:
          - standard
          - slack
          type: string
          x-spec-enum-id: 59c24c739d0c3cc2
        is_active:
          type: boolean
          title: Active
        created_at:
          type: string
          format: date-time
        failures:
          type: integer
          maximum: 2147483647
          minimum: 0
          description: In a row.
      required:
      - events
      - host
      - id
      - name
      - organisation
      - project
      - secret
    WhatIfInputRequest:
      type: object
      description: 'Refuses fields that it does not know: a mistyped one must not
        silently become a default.'
      properties:
        pool:
          type: string
          description: 'Where nodes are added or scaled: a pool, or a trace''s GPU
            model. By default, the largest.'
          maxLength: 200
        add_nodes:
          type: integer
          maximum: 20000
          minimum: -20000
          description: Negative removes nodes.
        preset:
          enum:
          - hybrid
          - cost-first
          - latency-first
          - 'off'
          - ''
          type: string
          x-spec-enum-id: 95962d125486dd42
        quotas:
          type: object
          additionalProperties:
            type: number
            format: double
            maximum: 10000000
            minimum: 0
            nullable: true
          description: GPUs by tenant; null is no quota.
        weights:
          type: object
          additionalProperties:
            type: number
            format: double
            maximum: 1000000000
            minimum: 0
        half_life_hours:
          type: integer
          maximum: 1000000
          minimum: 1
          nullable: true
          description: Of past use in fair share.
        max_wait_hours:
          type: integer
          maximum: 1000000
          minimum: 1
          nullable: true
          description: After which nodes drain for an order.
        hold_cap_percent:
          type: integer
          maximum: 100
          minimum: 0
          nullable: true
          description: The share of a pool that can be held at once.
        trace:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          description: An uploaded trace. Without one, the portal's own history is
            replayed.
        days:
          type: integer
          maximum: 366
          minimum: 1
          description: Of history; 30 by default.
        target_p95_wait_s:
          type: integer
          maximum: 100000000
          minimum: 0
          description: Also finds the fewest nodes that meet this.
        gpu_hour_cost:
          type: string
          format: decimal
          example: '14.40'
          description: By default, each model's on-demand list price.
    WhatIfOutput:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
        created_at:
          type: string
          format: date-time
          description: A history ends here.
        trace:
          type: integer
          nullable: true
        days:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
          description: Of history, where there is no trace.
        changes:
          $ref: '#/components/schemas/ChangesInput'
        target_p95_wait_s:
          type: integer
          maximum: 2147483647
          minimum: 0
          nullable: true
        gpu_hour_cost:
          type: string
          format: decimal
          example: '14.40'
          nullable: true
        state:
          type: string
          description: queued, running, succeeded, failed, cancelled
        stage:
          type: string
          maxLength: 100
        progress:
          type: number
          format: double
          description: From 0 to 1.
        ended_at:
          type: string
          format: date-time
          nullable: true
        error:
          type: string
        result:
          allOf:
          - $ref: '#/components/schemas/ComparisonOutput'
          nullable: true
      required:
      - changes
      - gpu_hour_cost
      - id
      - result
      - state
    WindowOutput:
      type: object
      properties:
        site:
          type: string
        gpu_model:
          type: string
        starts_at:
          type: string
          format: date-time
        ends_at:
          type: string
          format: date-time
      required:
      - ends_at
      - gpu_model
      - site
      - starts_at
    WordedReason:
      type: object
      properties:
        code:
          type: string
        message:
          type: string
      required:
      - code
      - message
    WorkloadProfileOutput:
      type: object
      properties:
        days:
          type: integer
        runs:
          type: integer
        one_in:
          type: integer
          description: Above 1, spreads and sizes are estimated from a sample.
        preemptions:
          type: integer
        durations:
          $ref: '#/components/schemas/SpreadOutput'
        pending:
          allOf:
          - $ref: '#/components/schemas/SpreadOutput'
          description: From joining the queue to being placed.
        starting:
          allOf:
          - $ref: '#/components/schemas/SpreadOutput'
          description: From being placed to running.
        provisioning:
          allOf:
          - $ref: '#/components/schemas/SpreadOutput'
          description: From asking for nodes to having them.
        scale_ups_failed:
          type: integer
        limit_used:
          type: number
          format: double
          nullable: true
          description: The median part of its limit that a run took.
        sizes:
          type: array
          items:
            $ref: '#/components/schemas/BandOutput'
        orders_by_hour:
          type: array
          items:
            type: integer
        failures:
          type: array
          items:
            $ref: '#/components/schemas/PlacementFailureOutput'
      required:
      - days
      - durations
      - failures
      - limit_used
      - one_in
      - orders_by_hour
      - pending
      - preemptions
      - provisioning
      - runs
      - scale_ups_failed
      - sizes
      - starting
    Problem:
      type: object
      description: An RFC 9457 problem document. A refusal may add the figures behind
        it.
      required:
      - type
      - title
      - status
      - code
      - detail
      properties:
        type:
          type: string
        title:
          type: string
        status:
          type: integer
        code:
          type: string
          description: 'Stable: programs decide by this.'
        detail:
          type: string
          description: The cause, for people.
        field:
          type: string
          description: The field at fault, where there is one.
        errors:
          type: array
          items:
            type: object
            properties:
              field:
                type: string
                nullable: true
              message:
                type: string
  securitySchemes:
    token:
      type: http
      scheme: bearer
  responses:
    Refused:
      description: Refused; `code` says why.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Later:
      description: Limited or busy; try again.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
      headers:
        Retry-After:
          description: Seconds to wait.
          schema:
            type: integer
...
