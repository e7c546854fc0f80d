"""Every route, by its name, and who may use it. A new route fails the walk until it is listed here.

A line is a name, the audience, and what fills the address. `read/write` gives two audiences where they differ. A
value in capitals is the id of that row of the world.
"""

# The project is research/vision, below science. `parent` is an admin of that, `sibling` of another project below it,
# and `neighbour` of one elsewhere in the organisation.
ROLES = (
    "anonymous",
    "outsider",
    "neighbour",
    "sibling",
    "viewer",
    "member",
    "parent",
    "admin",
    "finance",
    "operator",
)
AUDIENCES = {
    "public": set(ROLES),
    "user": set(ROLES[1:]),  # anyone logged in, and each gets only their own rows
    "org": set(ROLES[2:]),
    "view": {"viewer", "member", "parent", "admin", "finance", "operator"},
    "order": {"member", "parent", "admin", "operator"},
    "admins": {
        "neighbour",
        "sibling",
        "parent",
        "admin",
        "operator",
    },  # of the organisation or any project in it
    "manage": {"parent", "admin", "operator"},
    "whole": {"admin", "operator"},  # the admins of all of the organisation
    "money": {"parent", "admin", "finance", "operator"},
    "accounts": {"admin", "finance", "operator"},  # a statement is of the whole organisation
    "books": {"finance", "operator"},
    "operator": {"operator"},
    "nobody": set(),  # it needs a credential, or belongs to a person, that is not in the cast
}

TABLE = """
# Open to all
healthz public
healthz-web public
api-schema public
api-estate-schema public
api-reference public
login public
account_login public
admin-login public
logout public
mfa_authenticate public
account_reset_password public
account_reset_password_done public
account_reset_password_from_key public 1 guess
account_reset_password_from_key_done public

# Behind a credential of their own
metrics nobody
join nobody guess
calendar-feed nobody guess
agent-join nobody
agent-report nobody HOST
openid_connect_login nobody oidc
openid_connect_callback nobody oidc

# A person's own
home user
profile user
logins-end user
view-as operator
view-as-stop user
tokens user
token-revoke nobody TOKEN
notifications user
notification-preferences user
calendar-feed-renew user
account_reauthenticate user
mfa_reauthenticate user
mfa_index user
mfa_activate_totp user
mfa_deactivate_totp nobody
mfa_view_recovery_codes nobody
mfa_generate_recovery_codes user
api-me user
api-token-list user
api-token-detail nobody TOKEN
api-notifications user
api-notifications-read user
api-notification-preferences user

# The catalogue
catalogue user
rules user
prices user
api-service-list user
api-service-detail user gpu-job
api-service-offers user gpu-job
api-sites user
api-gpu-models user
api-pools user
api-availability user
api-price-list user/books
api-price-preview books
api-price-detail user/books PRICE

# Orders
orders user
orders-bulk user
order-new user gpu-job
order-preview user gpu-job
order view ORDER
order-progress view ORDER
order-results view ORDER
order-usage view ORDER
order-cancel order ORDER
order-stop order ORDER
order-resume order ORDER
order-restore order ORDER
order-purge manage ORDER
volumes user
order-restart order ORDER
order-snooze order ORDER
order-change order ORDER
order-extend order ORDER
order-pause order ORDER
order-release order ORDER
order-front operator ORDER
order-update order ORDER
order-rollback order ORDER 1
order-kubeconfig order ORDER
order-autoscaling order ORDER
order-approve manage WAITING
order-reject manage WAITING
open order SUBDOMAIN
named-service view/order NAMED_SERVICE
named-service-publish manage NAMED_SERVICE
named-service-unpublish order NAMED_SERVICE
named-service-delete order NAMED_SERVICE
service-key-revoke order SERVICE_KEY
api-order-open order ORDER
api-named-service-list user
api-named-service-detail view/order NAMED_SERVICE
api-service-key-list user/order
api-service-key-detail order SERVICE_KEY
chains user
chain view CHAIN
chain-cancel order CHAIN
chain-rerun order CHAIN
chain-save-template order CHAIN
chain-new order CHAIN_TEMPLATE
api-chain-list user/order
api-chain-quote order
api-chain-detail view CHAIN
api-chain-cancel order CHAIN
api-chain-rerun order CHAIN
schedules user
schedule-new user
schedule view/order SCHEDULE
schedule-pause order SCHEDULE
schedule-resume order SCHEDULE
schedule-delete order SCHEDULE
api-schedule-list user/order
api-schedule-detail view/order SCHEDULE
api-schedule-pause order SCHEDULE
api-schedule-resume order SCHEDULE
api-schedule-runs view SCHEDULE
template-delete order TEMPLATE
usage user
api-order-list user/order
api-sweeps order
api-quotes order
api-order-detail view/order ORDER
api-order-events view ORDER
api-order-explanation view ORDER
api-order-outlook view ORDER
api-order-results view ORDER
api-order-revisions view ORDER
api-order-logs view ORDER
api-order-gpu-use view ORDER
api-order-idle view ORDER
api-order-connection order ORDER
api-order-kubeconfig order ORDER
api-order-cancel order ORDER
api-order-stop order ORDER
api-order-preview order ORDER
api-order-extension view ORDER
api-order-pause order ORDER
api-order-release order ORDER
api-order-front operator ORDER
api-order-resume order ORDER
api-order-restore order ORDER
api-order-purge manage ORDER
api-order-restart order ORDER
api-order-snooze order ORDER
api-order-rollback order ORDER
api-order-autoscaling view/order ORDER
api-order-approve manage WAITING
api-order-reject manage WAITING
api-template-list user/order
api-template-detail order TEMPLATE
api-advice user

# Reservations
calendar user
reservation-new user/order
reservation-preview user
reservation view RESERVATION
reservation-change view/order RESERVATION
reservation-cancel order RESERVATION
reservation-approve operator RESERVATION
reservation-reject operator RESERVATION
reservation-waive operator RESERVATION
api-calendar user
api-waste user
api-reservation-list user/order
api-reservation-earliest user
api-reservation-detail view/order RESERVATION
api-reservation-preview order RESERVATION
api-reservation-cancel order RESERVATION
api-reservation-approve operator RESERVATION
api-reservation-reject operator RESERVATION
api-reservation-waive operator RESERVATION
api-maintenance-list user/operator
api-maintenance-preview operator
api-maintenance-detail operator WINDOW

# Projects and quota
projects user
project view/order research vision
secret-delete order SECRET
shares user
quota-requests user
quota-request-new user/order
quota-request view/manage REQUEST
api-organisations user
project-storage view/manage research vision
project-storage-delete order research vision
api-project-storage view/manage research vision
api-project-storage-kind order research vision logs
api-projects user/whole
api-organisation-quota whole research
api-project-preview manage research vision
api-project view/manage research vision
api-project-quota manage research vision
api-project-gpu-use view research vision
api-secret-list user/order
api-secret-detail order SECRET
api-quotas user
api-shares user
api-quota-request-list user/order
api-quota-request-detail view REQUEST
api-quota-request-grant manage REQUEST
api-quota-request-decline manage REQUEST
api-quota-request-withdraw manage REQUEST

# Tenants' admins
tenants user
tenant admins research
tenant-audit admins research
tenant-people admins/manage research
tenant-service-accounts admins/manage research
tenant-project-new admins/manage research
tenant-per-user admins/manage research
tenant-project manage research vision
member-role manage MEMBER
member-remove manage MEMBER
invitation-withdraw manage INVITATION
service-account manage ACCOUNT
service-account-delete manage ACCOUNT
service-token-revoke manage ACCOUNT ACCOUNT_TOKEN
webhooks user/manage
webhook manage WEBHOOK
webhook-secret manage WEBHOOK
webhook-ping manage WEBHOOK
webhook-delete manage WEBHOOK
webhook-retry manage WEBHOOK DELIVERY
api-audit-list user
api-member-list user
api-member-detail manage MEMBER
api-invitation-list user/manage
api-invitation-detail manage INVITATION
api-service-account-list user/manage
api-service-account-detail manage ACCOUNT
api-service-account-tokens manage ACCOUNT
api-service-account-token manage ACCOUNT ACCOUNT_TOKEN
api-webhook-list user/manage
api-webhook-detail manage WEBHOOK
api-webhook-ping manage WEBHOOK
api-webhook-secret manage WEBHOOK
api-delivery-list user
api-delivery-retry manage DELIVERY

# Money
costs user
costs-file user
sizes user
reports user
report-new user
report nobody REPORT
report-delete nobody REPORT
ledger user
budgets user
budget-new user/money
budget money BUDGET
budget-delete money BUDGET
budget-top-ups view/money BUDGET
budget-top-up-delete money TOP_UP
commitments user
commitment-new user/manage
commitment-sell books
commitment view/money COMMITMENT
cost-centre books research vision
export user PERIOD lines
statement accounts PERIOD research
finance books
month-close books PERIOD
credit books
credits books
credit-reverse books CREDIT
charge books
suspensions books
suspension-lift books research
discount-new books
price-new books
price-withdraw books PRICE
bundle-new books
api-costs user
api-costs-file user
api-report-list user
api-report-detail nobody REPORT
api-statements user
api-export user PERIOD lines
api-budget-list user/money
api-budget-detail view/money BUDGET
api-budget-top-ups money BUDGET
api-budget-top-up money BUDGET TOP_UP
api-commitment-list user/money
api-commitment-detail view COMMITMENT
api-commitment-withdraw manage COMMITMENT
api-commitment-approve books COMMITMENT
api-commitment-reject books COMMITMENT
api-bundle-list user/books
api-bundle-detail view BUNDLE
api-month-close books PERIOD
api-credits books
api-credit-preview books
api-credit-reverse books CREDIT
api-charges books
api-charge-preview books
api-charge-reverse books CHARGE
api-suspension org/books research
api-usage operator

# Operators
fleet operator
fleet-pool operator b-h100
fleet-nodes operator
fleet-node operator NODE
fleet-operate operator
fleet-quotas operator
fleet-quota-new operator
fleet-quota operator QUOTA
queue operator
takeover operator
inbox operator
inbox-summary operator
inbox-decide operator order WAITING
setup operator
estate operator
estate-export operator
hosts operator
host-revoke operator HOST
host-clean operator HOST
pool-usage operator
supply operator
supply-pause operator rented
supply-resume operator rented
planning operator
what-if-new operator
what-if operator WHAT_IF
what-if-progress operator WHAT_IF
what-if-cancel operator WHAT_IF
what-if-delete operator WHAT_IF
trace-upload operator
trace-delete operator TRACE
workload operator
history-jobs operator
history-nodes operator
api-sign-in-policy operator
api-group-role-list operator
api-group-role-detail operator GROUP
api-estate operator
api-fleet operator
api-operations operator
api-queue operator
api-takeover operator
api-inbox operator
api-setup operator
api-quota-changes operator
api-node-list operator
api-node-detail operator NODE
api-hosts operator
api-host-revoke operator HOST
api-host-clean operator HOST
api-join-tokens operator
api-pool-gpu-use operator b-h100
api-supply operator
api-supply-pause operator rented
api-supply-resume operator rented
api-scale-ups operator
api-what-ifs operator
api-what-if operator WHAT_IF
api-what-if-cancel operator WHAT_IF
api-traces operator
api-trace operator TRACE
api-workload operator
api-history-jobs operator
api-history-nodes operator
"""
ROUTES = {
    name: (audiences.partition("/")[0], audiences.rpartition("/")[2], values)
    for line in TABLE.splitlines()
    if line and not line.startswith("#")
    for name, audiences, *values in [line.split()]
}

# The gateway's own routes: a method and a path, the audience, and what fills the path or else the query.
GATEWAY_TABLE = """
GET /agent/v1/nodes/{node}/line/ nobody node=HOST
GET /agent/v1/relay/ nobody
POST /agent/v1/nodes/{node}/report/ nobody node=HOST
POST /agent/v1/nodes/{node}/logs/{key}/ nobody node=HOST key=1-0
GET /api/v1/orders/{order}/log/ view order=ORDER
POST /api/v1/uploads/ order project=research/vision
POST /api/v1/uploads/chunks/ order project=research/vision
POST /api/v1/uploads/files/ order project=research/vision
GET /api/v1/orders/{order}/results/{form}/ order order=ORDER form=archive
GET /api/v1/orders/{order}/files/ order order=ORDER
PUT /api/v1/orders/{order}/files/ order order=ORDER
GET /api/v1/orders/{order}/exec/ order order=ORDER
GET /api/v1/orders/{order}/ports/{port}/ order order=ORDER port=8000
"""
GATEWAY_ROUTES = {
    f"{method} {path}": (audience, values)
    for line in GATEWAY_TABLE.strip().splitlines()
    for method, path, audience, *values in [line.split()]
}
