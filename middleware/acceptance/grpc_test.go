package acceptance_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

const (
	ingestToken = "0123456789abcdef"
	readToken   = "fedcba9876543210"
)

// projectsOverGRPC serves every method. It puts on its span what no instrumentation sees.
func projectsOverGRPC(_ any, stream grpc.ServerStream) error {
	id, span := &wrapperspb.StringValue{}, trace.SpanFromContext(stream.Context())
	if err := stream.RecvMsg(id); err != nil {
		return err
	}
	sent, _ := metadata.FromIncomingContext(stream.Context())
	for _, name := range []string{"x-agent-id", "x-dry-run", "x-confirmation-token"} {
		span.SetAttributes(attribute.StringSlice("rpc.request.metadata."+name, sent.Get(name)))
	}
	switch method, _ := grpc.MethodFromServerStream(stream); {
	case !strings.HasSuffix(method, "DeleteAccount"):
	case len(sent.Get("x-confirmation-token")) == 0:
		span.SetAttributes(attribute.String("token_issued", "ct_"+id.GetValue()))
	case strings.HasPrefix(id.GetValue(), "locked"):
		return status.Error(codes.FailedPrecondition, "the account is locked")
	}
	return stream.SendMsg(id)
}

func dial(t *testing.T, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestClientsOfAGRPCServerAreToldApartByItsSpans(t *testing.T) {
	service := servertest.Start(t, time.Now())
	for _, conventions := range []string{"rpc", "rpc/old"} {
		t.Setenv("OTEL_SEMCONV_STABILITY_OPT_IN", conventions)
		exporter, err := otlptracegrpc.New(t.Context(),
			otlptracegrpc.WithEndpointURL(service.URL), otlptracegrpc.WithCompressor("gzip"),
			otlptracegrpc.WithTimeout(time.Minute))
		if err != nil {
			t.Fatal(err)
		}
		provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter),
			sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", conventions))))
		server := grpc.NewServer(grpc.UnknownServiceHandler(projectsOverGRPC), grpc.WaitForHandlers(true),
			grpc.StatsHandler(otelgrpc.NewServerHandler(otelgrpc.WithTracerProvider(provider))))
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() { _ = server.Serve(listener) }()

		conn := dial(t, listener.Addr().String())
		call := func(want codes.Code, agent, method, id string, more ...string) {
			ctx := metadata.AppendToOutgoingContext(t.Context(), append(more, "x-agent-id", agent)...)
			err := conn.Invoke(ctx, "/projects.v1.Projects/"+method, wrapperspb.String(id), &wrapperspb.StringValue{})
			if status.Code(err) != want {
				t.Fatalf("%s: %v", method, err)
			}
		}
		confirm := func(want codes.Code, agent, id string) {
			call(codes.OK, agent, "DeleteAccount", id)
			call(want, agent, "DeleteAccount", id, "x-confirmation-token", "ct_"+id)
		}
		for i := range loops {
			call(codes.OK, "looper", "DeleteProject", fmt.Sprint(i))
			call(codes.OK, "reader", "ListProjects", "")
		}
		for i := range fumbles {
			confirm(codes.FailedPrecondition, "fumbler", fmt.Sprint("locked-", i))
		}
		call(codes.OK, "careful", "DeleteProject", "7", "x-dry-run", "true")
		call(codes.OK, "careful", "DeleteAccount", "precious")
		for _, id := range []string{"a", "b", "c"} {
			confirm(codes.OK, "careful", id)
		}
		server.GracefulStop()
		if err := provider.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	wantToldApart(t, service, "rpc", "rpc/old")
}

func TestOTLPOverGRPCHasTheAccessControlAndLimitsOfAnyPost(t *testing.T) {
	service := servertest.Start(t, time.Unix(1772442904, 0), servertest.Config(`
limits: {body_mib: 1}
tokens:
  - {name: in, secret: `+ingestToken+`, scopes: [ingest]}
  - {name: out, secret: `+readToken+`, scopes: [read]}`))
	client := plogotlp.NewGRPCClient(dial(t, strings.TrimPrefix(service.URL, "http://")))
	export := func(token string, lines []string, options ...grpc.CallOption) (plogotlp.ExportResponse, error) {
		request := plogotlp.NewExportRequest()
		records := request.Logs().ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
		for _, line := range lines {
			records.AppendEmpty().Body().SetStr(line)
		}
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token, "x-service", "api")
		return client.Export(ctx, request, options...)
	}
	line := func(agent string) string {
		return `{"time":1772442904,"agent_id":"` + agent + `","method":"GET","path":"/","status":200}`
	}
	huge := []string{line("refused"), strings.Repeat(" ", 2<<20)}
	for _, test := range []struct {
		token   string
		lines   []string
		options []grpc.CallOption
		want    codes.Code
		cause   string
	}{
		{"wrong", huge[:1], nil, codes.Unauthenticated, "no valid token"},
		{readToken, huge[:1], nil, codes.PermissionDenied, "lacks the scope"},
		{ingestToken, huge, nil, codes.ResourceExhausted, "over the limit of 1 MiB"},
		{
			ingestToken, huge, []grpc.CallOption{grpc.UseCompressor("gzip")}, codes.ResourceExhausted,
			"after decompression",
		},
		{ingestToken, nil, nil, codes.OK, ""},
	} {
		_, err := export(test.token, test.lines, test.options...)
		if got := status.Convert(err); got.Code() != test.want || !strings.Contains(got.Message(), test.cause) {
			t.Errorf("got %v, want %s about %q", err, test.want, test.cause)
		}
	}

	response, err := export(ingestToken, []string{line("stored"), `{"cut`})
	if err != nil {
		t.Fatal(err)
	}
	if got := response.PartialSuccess(); got.RejectedLogRecords() != 1 ||
		!strings.Contains(got.ErrorMessage(), "cut off") {
		t.Errorf("%d rejected: %s", got.RejectedLogRecords(), got.ErrorMessage())
	}
	if totals := service.Totals(); len(totals) != 1 ||
		totals[metrics.AgentKey{Service: "api", AgentID: "stored"}] == nil {
		t.Errorf("stored %v", totals)
	}

	for body, cause := range map[string]string{
		"\x00\x00": "EOF", "\x00\x00\x00\x00\x09\x0a\x00": "EOF", "\x00\x00\x00\x00\x01\x0a": "not%20valid",
	} {
		reply := service.Do(http.MethodPost, "/opentelemetry.proto.collector.logs.v1.LogsService/Export", body,
			"Content-Type", "application/grpc", "Authorization", "Bearer "+ingestToken)
		if reply.Header.Get("Grpc-Status") != "3" || !strings.Contains(reply.Header.Get("Grpc-Message"), cause) {
			t.Errorf("%q gives %+v", body, reply)
		}
	}
}
