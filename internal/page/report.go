package page

// A ReportForm is the form for complaining of a link, with what has been typed.
type ReportForm struct{ Link, Category, Details, Contact string }

// A ReportCategory is what a link may be reported for.
type ReportCategory struct{ Name, EN, ZH string }

// ReportCategories returns them all.
func ReportCategories() []ReportCategory {
	return []ReportCategory{
		{"phishing", "Phishing or fraud", "钓鱼或诈骗"},
		{"spam", "Spam", "垃圾信息"},
		{"malware", "Malware", "恶意软件"},
		{"illegal", "Illegal content", "违法内容"},
		{"other", "Something else", "其他"},
	}
}

// Categories is for the layout.
func (ReportForm) Categories() []ReportCategory { return ReportCategories() }
