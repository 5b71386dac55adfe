import { render } from "preact";
import { connect } from "./api/bridge";
import { App } from "./ui/app";
import "./ui/base.css";
import "./ui/layout.css";
import "./ui/panes.css";
import "./ui/sidebar.css";

connect();
render(<App />, document.body);
