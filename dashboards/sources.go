package dashboards

const (
	clickHouseType = "grafana-clickhouse-datasource"
	clickHouseUID  = "agentvitals-clickhouse"
	clickHouseName = "agentvitals ClickHouse"
	// pluginVersion is the release of the ClickHouse plugin that the queries are written for.
	pluginVersion = "4.20.0"

	prometheusType = "prometheus"
	prometheusUID  = "agentvitals-prometheus"
	prometheusName = "agentvitals Prometheus"
)

// Setup says where things are.
type Setup struct {
	// PublicURL is agentvitals, as a browser reaches it.
	PublicURL string
	// ClickHouse is the database, as Grafana reaches it.
	ClickHouse ClickHouse
	// PrometheusURL is Prometheus, as Grafana reaches it. If empty, no data source is made for it.
	PrometheusURL string
}

// ClickHouse is an address of the native protocol, and whom to log in as.
type ClickHouse struct {
	Host           string
	Port           uint16
	Secure         bool
	Database, User string
}

// A source is a data source, in the form of a provisioning file.
type source struct {
	Name           string         `yaml:"name"`
	UID            string         `yaml:"uid"`
	Type           string         `yaml:"type"`
	Access         string         `yaml:"access"`
	URL            string         `yaml:"url,omitempty"`
	JSONData       map[string]any `yaml:"jsonData,omitempty"`
	SecureJSONData map[string]any `yaml:"secureJsonData,omitempty"`
}

func (s Setup) sources(password string) []source {
	db := s.ClickHouse
	sources := []source{{
		Name: clickHouseName, UID: clickHouseUID, Type: clickHouseType, Access: "proxy",
		JSONData: map[string]any{
			"protocol": "native", "host": db.Host, "port": db.Port, "secure": db.Secure, "defaultDatabase": db.Database,
			"username": db.User,
		},
		SecureJSONData: map[string]any{"password": password},
	}}
	if s.PrometheusURL != "" {
		sources = append(sources, source{
			Name: prometheusName, UID: prometheusUID, Type: prometheusType, Access: "proxy", URL: s.PrometheusURL,
		})
	}
	return sources
}
