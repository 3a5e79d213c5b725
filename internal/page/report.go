package page

// A ReportForm is the form for an abuse report, with the values entered so far.
type ReportForm struct{ Link, Category, Details, Contact string }

// A ReportCategory is what a link may be reported for.
type ReportCategory struct{ Name, EN, ZH string }

// ReportCategories returns all categories, in the order in which the form shows them.
func ReportCategories() []ReportCategory {
	return []ReportCategory{
		{"phishing", "Phishing or fraud", "钓鱼或诈骗"},
		{"spam", "Spam", "垃圾信息"},
		{"malware", "Malware", "恶意软件"},
		{"illegal", "Illegal content", "违法内容"},
		{"other", "Something else", "其他"},
	}
}

// Categories makes [ReportCategories] available to the template.
func (ReportForm) Categories() []ReportCategory { return ReportCategories() }
