package wire

// EdgeInbox begins the subjects on which edges get replies. They have no business
// in the inboxes of control planes.
const EdgeInbox = "_EDGE"

// All that an edge needs to be allowed in NATS, besides replying to requests.
var (
	EdgePublishes  = []string{ReportsSubject, ClicksSubject, SpendSubject, ComplaintsSubject}
	EdgeSubscribes = []string{ChangesSubject, InspectSubject, EdgeInbox + ".>"}
)
